const filters = document.querySelector(".filters");
const [search, pass, count] = filters.children;
const rows = [...document.querySelectorAll("#open .long tbody tr")];

function narrow() {
  const words = search.value.toLowerCase().split(/\s+/);
  for (const row of rows) {
    const text = row.textContent.toLowerCase();
    const isInPass = !pass.value || row.dataset.pass === pass.value;
    row.hidden = !(isInPass && words.every((word) => text.includes(word)));
  }
  count.value = `${rows.filter((row) => !row.hidden).length} of ${rows.length}`;
}

filters.addEventListener("input", narrow);
// Without scripts the list is whole, and the filters stay away.
filters.hidden = !rows.length;
narrow();
