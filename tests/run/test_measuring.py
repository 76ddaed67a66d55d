from ttfuzz.harness.records import coverage


def test_coverage_counts_the_subprocesses_of_a_program(project):
    child = "from kernels import *; check(make())"
    code = f"import subprocess, sys; subprocess.check_call([sys.executable, '-c', {child!r}])"
    done = project.run("--coverage", "-c", code)
    assert done.returncode == 0, done.stderr
    assert "blocks of the passes" in done.stderr
    assert "Exception ignored" not in done.stderr
    functions = coverage.load(project.folder / "kept").functions
    reached = {function.name for function in functions if function.reached}
    assert {"LowerBinaryToCompute<AddOp>::matchAndRewrite", "_compile_kernel"} <= reached
    assert "LowerBinaryToCompute<MulOp>::matchAndRewrite" not in reached
