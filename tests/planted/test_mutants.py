from contextlib import closing

# Of the tuning half. It miscompiles loops that accumulate in L1.
MUTANT = "0x4259e64-never"


def test_a_one_branch_mutant_is_found_by_its_block_and_its_lost_arm(tmp_path):
    from common import open_session
    from mutating import branches

    mutants = branches.shuffled(0)
    share = sum(mutant.half == "tuning" for mutant in mutants) / len(mutants)
    assert 0.48 < share < 0.52
    with closing(open_session(branches.RELEASE)) as release:
        mutant = next(each for each in mutants if each.name == MUTANT)
        with closing(open_session(str(branches.build(mutant, tmp_path)))) as mutated:
            change = mutated.change_from(release)
            assert not mutated.change_from(mutated)
        (tmp_path / "site/ttl/_mlir_libs/libTTLangPythonCAPI.so").unlink()
    (changed,) = change.functions
    assert (changed.function.name, change.elsewhere) == (mutant.function, ())
    assert (*changed.sites, *changed.cut_off) == mutant.sites
