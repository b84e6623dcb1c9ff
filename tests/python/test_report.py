import csv
import io
import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from commands import command, module

pytest.importorskip("plotly")

SAMPLES = Path(__file__).parent / "samples"
NAMES = ["</script><img src=x onerror=alert(1)>", "<b>a</b> &amp; <a href='b'>c</a>", "$x^2$ ${data} %{x}", "=1+1", "7"]
CASES = "name,n,c,k,input,filter\n" + "".join(f"{name},1,8,8,{9 + i}x9,{3 - i % 3}\n" for i, name in enumerate(NAMES))
HEADER = (
    "name,n,c,k,groups,input,filter,stride,pad,pad_end,dilation,op,type,layout,fuse,device,library,algorithm,status,"
    "time_us,spread,floor_us,tflops,gb_per_s,workspace_bytes,plan_ms,error,recipe,note\n"
)


def row(name, library, algorithm, outcome, fuse="none", recipe="", note=""):
    """The outcome is a time or a status."""
    result = f"{outcome},,,0.5,," if isinstance(outcome, str) else f"ok,{outcome},0.1,0.5,{1 / outcome},{9 / outcome}"
    shape = "1,8,8,1,9x9,3x3,1x1,0x0,0x0,1x1"
    return f"{name},{shape},forward,f16,nhwc,{fuse},cuda:0,{library},{algorithm},{result},0,1,0.1,{recipe},{note}\n"


def saved(path, text):
    path.write_bytes(text.encode())
    return path


def data_of(*files):
    made = module("report", *files, "-o", "-")
    assert made.status == 0, made.err
    return json.loads(made.out.partition('type="application/json">')[2].partition("</script>")[0])


def lines_of(data, *keys):
    return [tuple(line.get(key) for key in keys) for section in data["sections"] for line in section["lines"]]


def run(path, verb, *options, cases=CASES):
    return command(verb, "-", "--device", "cpu", "--repeats", 1, "-o", path, *options, stdin=cases)


def printed_figures(summary):
    """From the command's blocks and tables: each geometric mean, median, ratio of sums and worst."""
    blocks = r"geometric mean ([\d.]+), median ([\d.]+), summed times ([\d.]+)\n  worst ([\d.]+)"
    tables = r" (\d+\.\d{3}) +(\d+\.\d{3}) +(\d+\.\d{3}) +(\d+\.\d{3}) \("
    return sorted(tuple(map(float, found)) for form in (blocks, tables) for found in re.findall(form, summary))


def assert_same_figures(data, summary):
    ours = [line for line in lines_of(data, "mean", "median", "summed", "worst") if line[0]]
    printed = printed_figures(summary)
    assert len(ours) == len(printed) > 0
    for line in printed:
        ours.remove(pytest.approx(line, abs=6e-4, rel=1e-4))


@pytest.mark.parametrize(
    "options",
    [
        "--op forward,backward_data --layout nhwc,nchw --fuse bias,relu",
        "--algo all,default --layout nhwc,nchw",
        "--kernel all",
        "--kernel *portable*,*,absent* --algo default,direct",
        "--per-sample-filter",
        "--op im2col,col2im",
    ],
)
def test_figures_equal_the_commands_summary(tmp_path, options):
    if "im2col" not in options and not re.search(r"^onednn +\d", command("info").out, re.MULTILINE):
        pytest.skip("oneDNN is missing; run `make peers`")
    twice = CASES + CASES.splitlines()[1]
    summary = run(tmp_path / "r.csv", "bench", *options.split(), cases=twice).out
    assert_same_figures(data_of(tmp_path / "r.csv"), summary)


def test_figures_of_a_gpu_run():
    assert_same_figures(data_of(SAMPLES / "h100.csv"), (SAMPLES / "h100.txt").read_text())


def test_what_meets_what(tmp_path):
    rows = [
        row("a", "convkit", name, time) for name, time in [("tuned", 1), ("gemm", 2), ("direct", 4), ("fft", "wrong")]
    ]
    rows += [row("a", "cudnn", name, time) for name, time in [("tuned", 6), ("gemm", 3), ("fft", 5)]]
    rows += [row("a", "cublas", name, time, note="runs a product") for name, time in [("tuned", 7), ("default", 8)]]
    data = data_of(saved(tmp_path / "r.csv", HEADER + "".join(rows)))
    assert lines_of(data, "algorithm", "against", "summed", "faults") == [
        ("tuned", "cudnn's fastest plan", 6, 0),
        ("tuned", "cublas's fastest plan", 7, 0),
        ("gemm", "cudnn's namesake", 1.5, 0),
        ("gemm", "cublas's first pick", 4, 0),
        ("direct", "cudnn has no namesake", None, 0),
        ("direct", "cublas's first pick", 2, 0),
        ("fft", "cudnn's namesake", None, 1),
        ("fft", "cublas's first pick", None, 1),
        ("fastest", "cudnn's fastest", 3, 1),
        ("fastest", "cublas's fastest", 7, 1),
    ]
    assert lines_of(data, "remarks")[1] == (["cublas runs a product"],)


def test_a_separate_pass_is_pointed_out(tmp_path):
    rows = [row(name, "convkit", "default", 1, "relu") for name in "ab"]
    rows += [row("a", "cudnn", "default", 8, "relu", "separate eng1"), row("b", "cudnn", "default", 2, "relu", "fused")]
    ((mean, remarks),) = lines_of(data_of(saved(tmp_path / "r.csv", HEADER + "".join(rows))), "mean", "remarks")
    assert mean == pytest.approx(4) and "in 1 of 2" in remarks[0] and "geometric mean 2.000" in remarks[1]


def test_shards_are_joined_but_repeats_and_devices_are_not(tmp_path):
    shards = [tmp_path / "1.csv", tmp_path / "2.csv"]
    for index, path in enumerate(shards, 1):
        run(path, "verify", "--shard", f"{index}/2", "--log-dir", tmp_path / "logs")
    joined = saved(tmp_path / "joined.csv", "".join(path.read_text() for path in shards))
    for files in (shards, [joined], [tmp_path / "logs"], [joined, joined]):
        assert lines_of(data_of(*files), "cases", "ran") == [(5, 5)]
    titles = [section["title"] for section in data_of(joined, shards[0])["sections"]]
    assert titles == ["forward f32 nhwc (not timed), run 1+2", "forward f32 nhwc (not timed), run 3"]
    assert data_of(joined, SAMPLES / "h100.csv")["sections"][1]["title"].endswith("on cuda (NVIDIA H100 80GB HBM3)")


def test_a_row_that_was_cut_off_is_noted(tmp_path):
    text = (SAMPLES / "h100.csv").read_text()
    data = data_of(saved(tmp_path / "r.csv", text + "cut,1,2" + text + "cut,1"))
    assert len(data["rows"]) == 2 * len(data_of(SAMPLES / "h100.csv")["rows"]) and len(data["notes"]) == 2


@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (";", ","), ("\t", ".")])
def test_a_spreadsheets_copy_gives_the_same_page(tmp_path, separator, mark):
    text, copy = (SAMPLES / "h100.csv").read_text(), io.StringIO()
    writer = csv.writer(copy, delimiter=separator)
    for cells in [["My results"], [], *csv.reader(text.splitlines()), []]:
        cells = [cell.title() if cells[0] == "name" else re.sub(r"^(\d+)\.", rf"\1{mark}", cell) for cell in cells]
        writer.writerow(cells + [""] * (30 - len(cells)))
    clean = data_of(saved(tmp_path / "r.csv", text))
    assert data_of(saved(tmp_path / "r.csv", "\ufeff" + copy.getvalue())) == clean
    assert clean["runs"][0]["driver"] == "CUDA 13.0 driver, NVRTC 13.0"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header"),
        (HEADER, "no result rows"),
        (CASES, "r.csv:1: the header lacks column groups"),
        ("# format: convkit-results 2\n" + HEADER, "reads only 'convkit-results 1'"),
        (HEADER + "a,1\n", "r.csv:2: 29 fields expected, 2 found"),
        (HEADER + row("a", "convkit", "default", "fine"), "unknown status 'fine'"),
        (HEADER + row("a", "convkit", "default", 1234).replace("1234", '"1,234"'), "is ambiguous"),
        (HEADER + row("a", "convkit", "default", 1).replace("forward", "onward"), "unknown op 'onward'"),
        (HEADER + row("a", "convkit", "default", -1), "time_us: '-1' is not a positive number"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(tmp_path, text, cause):
    refused = module("report", saved(tmp_path / "r.csv", text), "-o", tmp_path / "r.html")
    assert refused.status == 2 and cause in refused.err and not (tmp_path / "r.html").exists()


def test_an_input_is_never_overwritten(tmp_path):
    text = HEADER + row("a", "convkit", "default", 1)
    (tmp_path / "link").symlink_to(saved(tmp_path / "r.csv", text))
    refused = module("report", tmp_path, "-o", tmp_path / "link")
    assert refused.status == 2 and "is an input" in refused.err and (tmp_path / "r.csv").read_text() == text


def test_a_missing_library_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "plotly", None)
    assert "pip install plotly" in module("report", "r.csv").err


@pytest.fixture(scope="module")
def browser():
    webdriver = pytest.importorskip("selenium.webdriver")
    if not shutil.which("chromedriver"):
        pytest.skip("no browser: install chromium and chromium-driver")
    options = webdriver.ChromeOptions()
    for flag in ["headless", "no-sandbox", "disable-gpu", "disable-dev-shm-usage", "window-size=1200,800"]:
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")  # the browser's own services stay offline too
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


@pytest.fixture
def show(browser, tmp_path):
    """Opens the report of some files. Afterwards the console must be empty, and the page the only request."""
    page = tmp_path / "report.html"

    def open_report(*files):
        assert module("report", *files, "-o", page).status == 0
        browser.get(page.as_uri())
        return browser

    yield open_report
    assert browser.get_log("browser") == []
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    urls = {event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"}
    assert {url for url in urls if not url.startswith("data:")} == {page.as_uri()}


def texts(page, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map((each) => each.textContent.trim())"
    return page.execute_script(script, selector)


def column(page, table, title):
    return texts(page, f"{table} td:nth-child({texts(page, f'{table} th').index(title) + 1})")


def test_names_stay_text_and_the_table_sorts(show, tmp_path):
    rows = [row(name, "convkit", "default", time) for name, time in zip(NAMES, [20, 100, 3, 9, "wrong"], strict=True)]
    rows += [row(name, "cudnn", "default", 18) for name in NAMES]
    page = show(saved(tmp_path / "r.csv", f"# command: {NAMES[0]}\n{HEADER}{''.join(rows)}".replace("\n=", "\n'=")))
    assert column(page, "#rows", "Case") == NAMES * 2 and NAMES[0] in texts(page, "#machines dd")
    assert texts(page, "#heat-map .ytick") == NAMES
    assert texts(page, "#speed-up .ytick") == [NAMES[i] for i in (2, 3, 0, 1, 4)]
    assert texts(page, "#speed-up .bartext") == ["6.00", "2.00", "0.900", "0.180", "convkit: wrong"]
    assert page.find_element("id", "faults").is_displayed() and column(page, "#faults", "Case") == ["7"]
    for index, name in enumerate(NAMES[:3]):
        page.execute_script(
            "const chart = document.querySelector('#roofline .chart');"
            "Plotly.Fx.hover(chart, [{curveNumber: 2, pointNumber: arguments[0]}]);"
            "return new Promise((done) => setTimeout(done, 100))",
            index,
        )
        assert texts(page, "#roofline .hovertext")[0].startswith(name)
    assert texts(page, "img, b, .chart a[href]") == []

    heading = page.find_element("xpath", "//*[@id='rows']//button[.='Time µs']")
    ascending = ["3.00", "9.00", *["18.0"] * 5, "20.0", "100"]
    for expected in (ascending, ascending[::-1]):
        heading.click()
        assert column(page, "#rows", "Time µs") == [*expected, ""]
    page.find_element("css selector", "#statuses .wrong").click()
    assert column(page, "#rows", "Case") == ["7"]


def test_every_kind_of_run_is_drawn(show, tmp_path):
    run(tmp_path / "checked.csv", "verify", "--algo", "fft,winograd")
    run(tmp_path / "kernels.csv", "bench", "--kernel", "all", "--peer", "none", "--match", "7")
    run(tmp_path / "unfolded.csv", "bench", "--op", "im2col")
    many = [row(f"case{i}", side, "default", 1 + i) for i in range(300) for side in ("convkit", "cudnn")]
    saved(tmp_path / "wide.csv", HEADER + "".join(many) + row("bad", "convkit", "default", "failed"))
    page = show(tmp_path)
    drawn = []
    for option in page.find_elements("css selector", "#setup option"):
        option.click()
        drawn.append((*texts(page, "#speed-up h2"), len(texts(page, ".chart:not([hidden]) .plot-container"))))
    assert drawn == [
        ("Speed-up", 1),
        ("Time over the floor", 3),
        ("Speed-up over a copy", 3),
        ("Speed-up over cudnn's first pick", 3),
    ]
    assert len(texts(page, "#speed-up .point")) == 300 and len(texts(page, "#heat-map .point")) == 1
    page.find_element("id", "case-filter").send_keys("299")
    assert texts(page, "#heat-map .ytick") == ["case299"]
