//! What limits a kernel, the findings about time, and the counts of instructions.

use std::sync::LazyLock;

use serde_json::Value;

use crate::support::{Ran, Sandbox, build};

const SOURCE: &str = include_str!("../programs/slow.cu");
const TIME: &str = "gpu__time_duration.sum";
const FMAS: &str = "smsp__sass_thread_inst_executed_op_ffma_pred_on.sum";

static LAUNCHES: LazyLock<Vec<Value>> = LazyLock::new(|| {
    let program = build(13, "slow.cu", "slow", &["-arch=sm_75", "-lineinfo", "-cudart", "shared"]);
    let place = Sandbox::with_toolkit(13);
    let mut command = place.command(&format!("--gpu t4 --json --metrics {TIME},{FMAS} --why {TIME}"));
    let report: Value = serde_json::from_str(&Ran::from(command.arg(program).output().unwrap()).exits(0).out).unwrap();
    report["runs"][0]["launches"].as_array().unwrap().clone()
});

fn kernel(launch: &Value) -> &str {
    launch["kernel"].as_str().unwrap().split('<').next().unwrap()
}

fn launches_of(name: &str) -> Vec<&'static Value> {
    LAUNCHES.iter().filter(|launch| kernel(launch) == name).collect()
}

fn metric<'a>(launch: &'a Value, name: &str) -> &'a Value {
    launch["metrics"].as_array().unwrap().iter().find(|metric| metric["name"] == name).unwrap()
}

#[test]
fn each_fault_is_found_and_its_mend_is_faster_and_gets_nothing() {
    assert_eq!(LAUNCHES.len(), 21);
    for launches in LAUNCHES.chunk_by(|a, b| kernel(a) == kernel(b)) {
        let (name, findings) = (kernel(&launches[0]), launches[0]["findings"].as_array().unwrap());
        assert!(findings.iter().any(|finding| finding["kind"] == name), "{name}: {findings:#?}");
        for mended in &launches[1..] {
            assert_eq!(mended["findings"], serde_json::json!([]), "{name}");
            let [before, after] = [&launches[0], mended].map(|it| metric(it, TIME)["value"].as_f64().unwrap());
            // That one's twin has other data, and as much work.
            assert!(before > 1.2 * after || name == "repeated_work", "{name}: {before} and {after}");
        }
    }
}

#[test]
fn the_limit_is_the_unit_that_a_kernel_was_written_to_fill() {
    for (name, launch, limit, near_peak) in [
        ("few_blocks", 0, "fp32", false),
        ("few_blocks", 1, "fp32", true),
        ("few_warps", 0, "latency", false),
        ("short_blocks", 0, "blocks", false),
        ("few_bytes_in_flight", 1, "dram", true),
        ("doubles", 0, "fp64", true),
    ] {
        let found = &launches_of(name)[launch]["limit"];
        assert!(found["limit"] == limit && found["near_peak"] == near_peak, "{name}: {found:#}");
    }
}

#[test]
fn a_report_explains_the_peak_once() {
    let place = Sandbox::bare();
    let report: Value = serde_json::from_str(&place.run("--gpu t4 --json example").exits(0).out).unwrap();
    let launches = report["runs"][0]["launches"].as_array().unwrap();
    assert_eq!(launches.iter().filter(|launch| launch["limit"]["near_peak"] == true).count(), 2);
    let words = place.run("--gpu t4 example").exits(0).out.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_eq!(words.matches("near the chip's peak").count(), 1, "{words}");
}

#[test]
fn multiply_adds_are_counted_for_active_threads_only() {
    assert_eq!(metric(launches_of("few_blocks")[0], FMAS)["value"], f64::from(4 * 1024 * 512 * 4));
    assert_eq!(metric(launches_of("idle_lanes")[0], FMAS)["value"], f64::from(160 * 256 / 4 * 256 * 4));
}

#[test]
fn the_time_adds_up_by_limit_by_line_and_by_cause() {
    for launch in LAUNCHES.iter() {
        let time = metric(launch, TIME);
        let splits = time["why"]["splits"].as_array().unwrap();
        assert_eq!(splits.iter().map(|split| &split["by"]).collect::<Vec<_>>(), ["limit", "line", "cause"]);
        for split in splits {
            let sum: f64 = split["parts"].as_array().unwrap().iter().map(|it| it["amounts"][0].as_f64().unwrap()).sum();
            assert_eq!(time["value"], sum, "{}", kernel(launch));
        }
    }
}

#[test]
fn a_loop_gets_the_time_that_its_warps_queue_for_a_pipe() {
    let line = SOURCE.lines().position(|line| line.contains("a = a * x + 1")).unwrap() + 1;
    let lines = launches_of("few_blocks")[0]["time_by_line"].as_array().unwrap();
    let seconds = |line: &Value| line["seconds"].as_f64().unwrap();
    assert_eq!(lines[0]["place"]["line"], line);
    assert!(seconds(&lines[0]) > 0.9 * lines.iter().map(seconds).sum::<f64>(), "{lines:#?}");
}

#[test]
fn waiting_for_stores_is_put_down_to_their_line() {
    let ran = Sandbox::with_toolkit(13).run(&format!("-k transpose_naive --why {TIME} example"));
    let text = &ran.exits(0).out;
    let by_line = text.split_once("By line").unwrap().1;
    assert!(by_line.lines().nth(1).unwrap().contains("transpose.cu:6"), "{text}");
}
