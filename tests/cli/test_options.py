import re

import pytest
from command import LAYOUTS, OPS, SMALL, TYPES, convkit

LIST = "name,n,c,k,input,filter\nline,1,1,1,4,1\nRes_a,2,1,1,4x4,1\nres_b,3,1,1,4x4,1\ncube,4,1,1,4x4x4,1\n"


@pytest.mark.parametrize(
    ("arguments", "names"),
    [
        ("--match RES_*", "Res_a res_b"),
        ("--match cube,l*", "line cube"),
        ("--rank 1,3", "line cube"),
        ("--rank 1 --rank 2 --match *e", "line"),
        ("--shard 1/3", "line cube"),
        ("--shard 3/3", "res_b"),
        ("--shard 2/2 --rank 2", "res_b"),
    ],
)
def test_selection(arguments, names):
    result = convkit("cases", "-", *arguments.split(), stdin=LIST)
    assert (result.status, result.column("name")) == (0, names.split())


@pytest.mark.parametrize("command", ["cases", "verify", "bench"])
def test_empty_selection_fails(command):
    result = convkit(command, "-", "--match", "absent", stdin=LIST)
    assert result.status == 1
    assert "none of the 4 cases" in result.err


def test_batch_replaces_n():
    assert convkit("cases", "-", "--batch", 7, stdin=LIST).column("n") == ["7"] * 4


def test_batch_is_validated():
    result = convkit("cases", SMALL, "--batch", 2**62)
    assert result.status == 2
    assert re.search("with --batch, .*too large", result.err)


def test_lists_multiply_and_override_the_case():
    result = convkit("cases", SMALL + ",type=f32", "--type", "FP16,bf16,f16", "--layout", "ALL", "--op", "all")
    assert [(row["op"], row["type"], row["layout"]) for row in result.rows] == [
        (op, kind, layout) for op in OPS for kind in ("f16", "bf16") for layout in LAYOUTS
    ]


def test_names_of_the_types():
    def names(types):
        return convkit("cases", SMALL, "--type", types).column("type")

    assert names("all") == names("double,float,TF32,half,bfloat16,int8,uint8,int32") == TYPES
    assert names("u8/i8/u8,u8,u8/u8/u8,i8/i8/i32") == ["u8", "u8/u8/u8", "i8/i8/i32"]


def test_other_names_for_the_passes():
    assert convkit("cases", SMALL, "--op", "FWD,dgrad,Backward-Filter,wgrad").column("op") == OPS


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--type f8", "unknown type 'f8'; valid: f64, f32, tf32, f16, bf16, i8, u8, i32"),
        ("--type f16/f32", "INPUT/FILTER/OUTPUT"),
        ("--type f16/f16/f16/f16", "INPUT/FILTER/OUTPUT"),
        ("--type f16,", "--type: a value is empty"),
        ("--layout chwn", "unknown layout 'chwn'; valid: nhwc, nchw"),
        ("--op sideways", "unknown op 'sideways'; valid: forward, backward_data, backward_filter"),
        (
            "--algo magic",
            "unknown algorithm 'magic'; valid: default, tuned, all, implicit_gemm, direct, precomp_gemm",
        ),
        ("--peer other", "unknown peer 'other'; valid: onednn, cudnn, cublas, copy, none"),
        ("--device cpu --peer cudnn", "--peer"),
        ("--peer copy", "copy serves only bench with im2col or col2im"),
        ("--device cpu --peer onednn,other", "unknown peer 'other'"),
        ("--fuse bias,tanh", "unknown word 'tanh'; valid: bias, float_bias, residual, relu"),
        ("--fuse relu,bias --fuse gelu", "relu and gelu are both activations"),
        ("--fuse bias+", "unknown word ''"),
        ("--fuse relu --op dgrad,im2col", "forward pass, and this run has none for relu"),
        ("--per-sample-filter --op wgrad", "forward pass, and this run has none for per_sample_filter"),
        ("--tune", "bench does not take this option"),
        ("--device tpu", "tpu"),
        ("--batch 0", "--batch: '0'"),
        ("--threads -1", "--threads: '-1'"),
        ("--repeats 1.5", "--repeats: '1.5'"),
        ("--seed 18446744073709551616", "--seed"),
        ("--workspace-limit 1GB", "--workspace-limit: '1GB'"),
        ("--rank 4", "from 1 to 3"),
        ("--shard 0/2", "from 1 to 2"),
        ("--shard 3/2", "from 1 to 2"),
        ("--shard 2", "I/N"),
        ("--bogus", "unknown option '--bogus'"),
        ("-z", "unknown option '-z'"),
        ("--type", "--type needs a value"),
    ],
)
def test_bad_option(arguments, cause):
    result = convkit("bench", SMALL, *arguments.split())
    assert (result.status, result.out) == (2, "")
    assert cause in result.err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Usage:"),
        (["frobnicate"], "unknown command 'frobnicate'; valid: bench, verify, tune, cases, support, info"),
        (["bench"], "bench needs cases"),
        (["info", "x.csv"], "info takes no cases"),
        (["cases", SMALL, "--algo", "tuned"], "cases does not take this option"),
    ],
)
def test_bad_usage(arguments, cause):
    result = convkit(*arguments)
    assert result.status == 2
    assert cause in result.err


def test_help_lists_each_commands_own_options():
    overview = convkit("--help")
    assert overview.status == 0
    for command, has_algo in {"bench": True, "verify": True, "cases": False, "support": False, "info": False}.items():
        result = convkit(command, "--help")
        assert f"  {command} " in overview.out
        assert (result.status, "--algo" in result.out) == (0, has_algo)


def test_version():
    assert re.fullmatch(r"convkit \d+\.\d+\.\d+ \(commit \S+\)\n", convkit("--version").out)


def test_info_covers_devices_peers_and_cache(tmp_path):
    result = convkit("info", env={"CONVKIT_CACHE_DIR": str(tmp_path)})
    assert result.status == 0
    for label in ("convkit", "cpu:portable", "cpu:avx2", "cpu:avx512", "cuda:0", "default device", "cudnn", "onednn"):
        assert re.search(rf"^{label} +\S", result.out, re.MULTILINE)
    assert re.search(rf"^cache +{re.escape(str(tmp_path))}", result.out, re.MULTILINE)


def test_info_on_one_device():
    present = convkit("info", "--device", "CPU:Portable", "--threads", 3)
    assert present.status == 0
    assert re.fullmatch(r"cpu:portable .*3 threads.*\n", present.out)
    missing = convkit("info", "--device", "cuda:99")
    assert missing.status == 1
    assert "cannot use cuda:99" in missing.err
