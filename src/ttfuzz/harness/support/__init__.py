"""What every room needs and none owns: errors for users, and files and text handled safely."""
