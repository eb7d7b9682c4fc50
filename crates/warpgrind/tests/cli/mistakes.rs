//! `--check`, and the check of a default run.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use serde_json::Value;

use crate::support::{Ran, Sandbox, build, source};

const HOPPER: &[&str] = &["-gencode", "arch=compute_90a,code=compute_90a", "-lineinfo", "-cudart", "shared", "-w"];

static MISTAKES: LazyLock<PathBuf> = LazyLock::new(|| build(13, "mistakes.cu", "mistakes", HOPPER));

fn with_mistakes() -> Sandbox {
    let place = Sandbox::with_toolkit(13);
    std::os::unix::fs::symlink(&*MISTAKES, place.path("mistakes")).unwrap();
    place
}

/// Each mistake's cause and lines.
fn reports(ran: &Ran) -> Vec<(String, BTreeSet<u64>)> {
    let report: Value = serde_json::from_str(&ran.out).unwrap();
    let of = |mistake: &Value| {
        let lines = mistake["steps"].as_array().unwrap().iter().filter_map(|step| step["place"]["line"].as_u64());
        (mistake["cause"].as_str().unwrap().to_owned(), lines.collect())
    };
    report["mistakes"].as_array().unwrap().iter().map(of).collect()
}

#[test]
fn each_mistake_is_reported_once_at_its_marked_lines() {
    let (place, text) = (with_mistakes(), fs::read_to_string(source("mistakes.cu")).unwrap());
    let marks = text.lines().zip(1..).filter_map(|(line, number)| Some((number, line.split_once("  // <- ")?.1)));
    let marked: Vec<(u64, &str)> = marks.collect();
    for threads in [1, 2] {
        let found = reports(&place.run(&format!("--check --json --threads {threads} ./mistakes")).exits(1));
        let mut named: Vec<_> =
            found.iter().flat_map(|(cause, lines)| lines.iter().map(|&line| (line, cause.as_str()))).collect();
        named.sort_unstable();
        assert_eq!(named, marked);
    }
}

#[test]
fn mended_kernels_have_none() {
    with_mistakes().run("--check ./mistakes mended").exits(0).prints("No mistakes were found in 45 launches.");
}

#[test]
fn sound_idioms_have_none() {
    let (place, program) = (Sandbox::with_toolkit(13), build(13, "idioms.cu", "idioms", HOPPER));
    place.run(&format!("--check '{}'", program.display())).exits(0).prints("No mistakes were found in 30 launches.");
    assert_eq!(reports(&place.run(&format!("--json '{}'", program.display())).exits(0)), []);
}

#[test]
fn a_report_names_the_threads_the_element_and_the_mend() {
    let ran = with_mistakes().run("--check -k volatile_lanes ./mistakes").exits(1);
    ran.prints("1. Race within a warp in volatile_lanes [race]\n     mistakes.cu:33  lanes[T] = in[ID];")
        .prints("Thread (1,0,0) of block (0,0,0) writes element 1 of shared `tile`.")
        .prints("Thread (0,0,0) of block (0,0,0) reads it.")
        .prints("Put `__syncwarp()` between them")
        .prints("1 mistake in 1 launch.");
}

#[test]
fn a_default_run_tells_of_mistakes_in_shared_memory_first_and_keeps_its_counters_and_status() {
    let (place, kernels) =
        (with_mistakes(), "-k regex:^(no_barrier|one_group_short|shared_unset|no_atomic)$ ./mistakes");
    let ran = place.run(kernels).exits(0).prints("3 mistakes in the kernels' first blocks");
    assert!(ran.out.starts_with("Mistakes\n\n  1. Race between warps in no_barrier"), "{}", ran.out);
    let [checked, unchecked] =
        ["", "--check=none"].map(|option| place.run(&format!("{option} --json {kernels}")).exits(0));
    let causes: Vec<_> = reports(&checked).into_iter().map(|(cause, _)| cause).collect();
    assert_eq!(causes, ["race_in_block", "copy_not_awaited", "unset_stored"]);
    assert_eq!(reports(&unchecked), []);
    let launches = |ran: &Ran| serde_json::from_str::<Value>(&ran.out).unwrap()["runs"][0]["launches"].take();
    assert_eq!(launches(&checked), launches(&unchecked));
    let ran = place.run(&format!("--csv {kernels}")).exits(0).says("warning: the kernels have 3 mistakes");
    assert!(!ran.out.contains("Race"), "{}", ran.out);
}

#[test]
fn kinds_can_be_chosen_and_reports_suppressed() {
    let place = with_mistakes();
    let count = |options: &str| reports(&place.run(&format!("--json {options}"))).len();
    assert_eq!(count("--check=bounds -o saved ./mistakes"), 4);
    place.run("report saved").exits(1).prints("`gone`, which has been freed");
    assert_eq!(count("report saved --suppress stale --suppress mistakes.cu:285"), 2);
    assert_eq!(count("report saved --suppress race@mistakes.cu --suppress takes.cu"), 4);
    place.run("report saved --suppress bounds@programs/mistakes.cu").exits(0).prints("Suppressed: 4 mistakes.");
    let marked = fs::read_to_string(place.path("saved")).unwrap().replace("<- freed", "warpgrind: ignore");
    place.write("saved", marked);
    assert_eq!(count("report saved"), 3);

    place.run("--check=races ./mistakes").exits(2).says("the kinds of mistake are bounds, sync, wait, race, unset");
    place.run("--check --metrics dram__bytes.sum ./mistakes").exits(2).says("--check makes no counters");
    place.run("--check -k misspelt ./mistakes mended").exits(1).says("No launch was checked");
}

#[test]
fn lanes_run_in_step_before_volta() {
    with_mistakes()
        .run("--check --gpu gtx980 -k volatile_lanes --kill yes -c 1 ./mistakes")
        .exits(0)
        .prints("No mistakes");
}
