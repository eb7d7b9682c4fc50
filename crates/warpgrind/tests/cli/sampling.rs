//! `--sample`: its marks, and what becomes of void data. validation/sampling holds its error bars against full runs.

use std::path::PathBuf;
use std::sync::LazyLock;

use crate::support::{Ran, SECTORS_LOADED, SHARED, Sandbox, build};

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| build(13, "sampled.cu", "sampled", SHARED));
/// 2^22 words in order, and 4,096 indices in order that each lead to a sector of their own.
const OF_MAKE: &str = "524288";
const OF_GATHER: &str = "4608";
const RIGHT_RESULT: &str = "last 32760, cudaSuccess";

/// An H100 with four SMs, beside which the program's first launch is large.
fn place() -> Sandbox {
    let (place, chip) = (Sandbox::with_toolkit(13), include_str!("../../../chip/chips/h100.toml"));
    let cuts = [("count = 132", "count = 4"), ("count = 8", "count = 2"), ("size_kib = 51200", "size_kib = 1600")];
    place.write("small.toml", cuts.iter().fold(chip.to_owned(), |chip, (whole, cut)| chip.replacen(whole, cut, 1)));
    place
}

fn run(place: &Sandbox, options: &str, way: &str) -> Ran {
    place.run(&format!("--gpu small.toml --sample {options} '{}' {way}", PROGRAM.display()))
}

fn sectors(place: &Sandbox, options: &str, way: &str) -> Ran {
    run(place, &format!("--csv --page raw --metrics {SECTORS_LOADED} {options}"), way)
}

#[test]
fn void_data_that_would_steer_a_launch_is_made_good_first() {
    let place = place();
    for way in ["direct", "kernel", "repeated"] {
        let ran = sectors(&place, "", way).exits(0).says("make was run to its end after all").prints(RIGHT_RESULT);
        assert_eq!(ran.column(SECTORS_LOADED).last(), Some(&OF_GATHER), "{way}");
        assert_eq!((ran.column("Sampled")[0], ran.column("Sampled").last()), ("yes", Some(&"no")), "{way}");
    }
}

#[test]
fn where_it_cannot_be_the_launch_is_refused() {
    let place = place();
    for (way, cause) in [
        ("late", "the results of make"),
        ("copy", "the results of make"),
        ("host", "host wrote"),
        ("managed", "host wrote"),
    ] {
        let ran = sectors(&place, "", way).exits(1).says("gather was refused").says(cause).prints("cudaSuccess");
        assert_eq!(ran.kernels(), ["make"], "{way}");
    }
}

#[test]
fn data_that_is_not_void_steers_as_ever() {
    let place = place();
    for way in ["apart", "rewritten"] {
        let ran = sectors(&place, "", way).exits(0).says("results are void");
        assert_eq!(ran.column(SECTORS_LOADED), [OF_MAKE, OF_GATHER], "{way}");
        assert!(
            !ran.err.contains("after all") && ran.err.contains("has seen the void") == (way == "apart"),
            "{ran:#?}"
        );
    }
}

#[test]
fn launches_before_the_chosen_one_and_those_that_steer_themselves_run_in_full() {
    let place = place();
    let chosen = sectors(&place, "-k gather", "host").exits(0).prints(RIGHT_RESULT);
    assert_eq!(chosen.column(SECTORS_LOADED), [OF_GATHER]);
    let clamped = sectors(&place, "", "clamp").exits(0).says("clamp ran in full, because").prints("last 5,");
    assert!(!(chosen.err + &clamped.err + &clamped.out).contains("void"));
}

#[test]
fn every_form_of_report_marks_an_estimate_and_gives_its_error() {
    let place = place();
    run(&place, "-o saved", "rewritten").exits(0).prints("Sampled: all figures are estimates").prints("524,288 ±");
    let report = |options: &str| place.run(&format!("report saved {options}")).exits(0).prints("results are void");
    let error = report(&format!("--csv --page raw --metrics {SECTORS_LOADED}"));
    let error = error.column(&format!("{SECTORS_LOADED} (error)"));
    assert!((1.0..10_000.0).contains(&error[0].parse::<f64>().unwrap()) && error[1].is_empty(), "{error:?}");
    for layout in ["--csv --page details", "--page raw"] {
        report(&format!("{layout} --metrics {SECTORS_LOADED}")).prints("Sampling Error");
    }
    report(&format!("--print-summary per-kernel --metrics {SECTORS_LOADED}")).prints("is sampled. Errors:");

    let json = report("--json --metrics gpu__time_duration.sum,lts__t_sectors.max").out;
    let json: serde_json::Value = serde_json::from_str(&json).unwrap();
    let [make, gather] = [0, 1].map(|launch| &json["runs"][0]["launches"][launch]);
    assert!(make["sampled"]["share"].as_f64().unwrap() < 0.5 && gather["sampled"].is_null());
    assert!(make["metrics"][0]["error"].as_f64().unwrap() > 0.0 && gather["metrics"][0]["error"].is_null());
    assert!(
        make["metrics"][1]["missing"].as_str().unwrap().contains("sample") && gather["metrics"][1]["value"].is_f64()
    );
}

#[test]
fn an_estimate_is_the_same_on_any_number_of_threads_and_needs_flushed_caches() {
    let place = place();
    let metrics = "--csv --page raw --metrics gpu__time_duration.sum,dram__sectors_write.sum";
    let [one, three] = ["--threads 1", "--threads 3 --reuse no"]
        .map(|options| run(&place, &format!("{metrics} {options}"), "repeated").exits(0));
    for column in ["gpu__time_duration.sum", "dram__sectors_write.sum", "dram__sectors_write.sum (error)"] {
        assert_eq!(one.column(column), three.column(column));
    }
    run(&place, "--cache-control none", "apart").exits(2).says("needs --cache-control all");
}

#[test]
fn rounds_that_are_leapt_over_are_counted_and_leave_their_values() {
    let (program, stored) =
        (build(13, "long_loop.cu", "long_loop", SHARED), "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum");
    let options = format!("--gpu small.toml --sample --csv --page raw --metrics {SECTORS_LOADED},{stored}");
    let ran = place().run(&format!("{options} '{}'", program.display())).exits(0);
    // 256 warps load 4 sectors in each round. 3^3001 is 3 modulo 7, so each then stores to 12.
    assert_eq!([SECTORS_LOADED, stored, "Sampled"].map(|name| ran.column(name)[0]), ["3073024", "3072", "yes"]);
}
