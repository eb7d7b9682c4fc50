use std::collections::BTreeSet;

use serde_json::Value;
use warpgrind_profile::Event::*;
use warpgrind_profile::{Operation, Profile};
use warpgrind_report::{Error, Versions};

use crate::measured::{STRIDED, explain_with, ncu, nvprof, read};
use crate::{TERMINAL, assert_shows, fixture, options, report};

fn attempt(profiles: [&Profile; 2], arguments: &str, max_growth: Option<f64>) -> Result<(String, bool), Error> {
    let versions = Versions { names: ["a".into(), "b".into()], profiles, gpus: [None; 2], max_growth };
    let mut out = Vec::new();
    let verdict = warpgrind_report::diff(&versions, &options(arguments), TERMINAL, &mut out)?;
    Ok((String::from_utf8(out).unwrap(), verdict.failed))
}

fn diff(before: &Profile, after: &Profile, arguments: &str) -> String {
    attempt([before, after], arguments, None).unwrap().0
}

/// The fixture's transpose as a copy, two lines further down: its store takes 4 sectors a warp, not 32.
fn copy() -> Profile {
    let mut profile = fixture::empty("h100");
    let loads = [(L1MissFirstTouch, 128), (SentToL2, 128), (L2MissFirstTouch, 128), (MemoryRead, 128)];
    fixture::add(&mut profile, 6, 0, Operation::Load, &fixture::warps(32, 1, &loads));
    let stores = [(L1MissPolicy, 128), (SentToL2, 128), (L2HitStore, 128), (LeftDirty, 120), (MemoryWrite, 8)];
    fixture::add(&mut profile, 7, 1, Operation::Store, &fixture::warps(32, 1, &stores));
    profile.runs[0].kernels[0].source = Some(fixture::line(4));
    profile
        .sources
        .values_mut()
        .for_each(|text| *text = format!("\n\n{}", text.as_str().replace("x * n + y", "y * n + x")).into());
    profile
}

#[test]
fn the_changed_line_is_found_though_all_lines_moved() {
    let text = diff(&copy(), &fixture::transpose("h100"), "");
    assert_shows(&text, &["transpose: global stores through L1 ×8", "app.cu:5 (was app.cu:7) stores to `out`"]);
    assert_shows(&text, &["- out[y * n + x] = value; + out[x * n + y]", "L1 4.1 kB → 32.8 kB", "32 sectors a warp"]);
    assert!(!text.contains("`in`"), "{text}");
}

#[test]
fn a_change_in_misses_alone_gets_its_cause() {
    let with = |counts: &[_]| {
        let mut profile = fixture::empty("h100");
        fixture::add(&mut profile, 4, 0, Operation::Load, &fixture::warps(32, 1, counts));
        profile
    };
    let before = with(&[(L1HitReuse, 96), (L1MissFirstTouch, 32), (L2HitReuse, 32)]);
    let after = with(&[(L1MissEvicted, 96), (L1MissFirstTouch, 32), (L2HitReuse, 128)]);
    assert_shows(&diff(&before, &after, ""), &["0 → 96 sectors: L1 miss: it was there, and was evicted"]);
}

#[test]
fn more_launches_of_a_renamed_kernel_compare_launch_for_launch() {
    let mut after = copy();
    let run = &mut after.runs[0];
    run.launches = vec![run.launches[0].clone(); 3];
    (run.kernels[0].name, run.kernels[0].signature) = ("copy".into(), "copy()".into());
    let (text, failed) = attempt([&copy(), &after], "", Some(0.0)).unwrap();
    assert_shows(&text, &["transpose → copy 1 → 3 launches, which take 1.0 µs → 3.0 µs in all"]);
    assert!(!failed && !text.contains("app.cu"), "{text}");
}

#[test]
fn a_sampled_side_is_marked_in_every_layout() {
    let mut sampled = copy();
    let estimate =
        r#"{"share": 0.05, "windows": 2, "alternatives": [{"work": 1, "dram": 1, "time": 1.025, "sites": []}]}"#;
    sampled.runs[0].launches[0].sampling = serde_json::from_str(estimate).unwrap();
    let whole = fixture::transpose("h100");
    assert_shows(&diff(&whole, &sampled, ""), &["Sampled after (time ±3%): those figures are estimates"]);
    assert_shows(&diff(&sampled, &whole, "--csv"), &["==NOTE== transpose: Sampled before (time ±3%)"]);
    assert_shows(&diff(&sampled, &sampled, ""), &["No figure changed by more than 1% in: transpose (sampled)."]);
    let json: Value = serde_json::from_str(&diff(&whole, &sampled, "--json")).unwrap();
    let sides = &json["kernels"][0]["sampled"];
    assert!(sides[0].is_null() && sides[1]["launches"] == 1, "{sides}");
    assert!(!diff(&copy(), &whole, "").contains("ampled"));
}

#[test]
fn every_generation_gives_the_same_common_quantities() {
    for gpu in ["gtx580", "k40", "gtx980", "p100", "v100", "t4"] {
        let text = diff(&fixture::transpose(gpu), &fixture::transpose("h100"), "--csv");
        assert_shows(&text, &[r#""l1_load_bytes","byte","4096","4096""#, r#""l1_store_bytes","byte","32768","32768""#]);
    }
}

#[test]
fn nvprof_ncu_and_the_model_meet_in_bytes() {
    // Kepler's 100 lines carry 400 sectors.
    let old = read(&nvprof("Tesla K40c", "l1_global_load_hit 0; l1_global_load_miss 100; dram_read_transactions 250"));
    let new = read(&ncu("k", "7.5", STRIDED));
    assert_shows(&diff(&old, &new, ""), &["global loads through L1 12.8 kB 102.4 kB ×8", "DRAM reads 8 kB 16 kB ×2"]);
    let row = r#""l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum","","128","3200","2400.00","counted","measured""#;
    assert_shows(&diff(&fixture::transpose("t4"), &new, "--csv"), &[row]);
}

#[test]
fn growth_fails_the_run_and_names_the_line() {
    let (fast, slow) = (copy(), fixture::transpose("h100"));
    let (text, failed) = attempt([&fast, &slow], "", Some(5.0)).unwrap();
    assert!(failed);
    assert_shows(&text, &["l1_store_bytes ×8", "Most at app.cu:5"]);
    assert!(!attempt([&slow, &fast], "", Some(5.0)).unwrap().1);
    assert!(!attempt([&fast, &slow], "--metrics dram_read_bytes", Some(0.0)).unwrap().1);
    assert!(attempt([&fast, &slow], "--assert l1tex__t_sectors.sum<300", None).unwrap().1);
}

#[test]
fn a_check_with_nothing_to_check_fails() {
    let [time, loads] = ["Duration us 3", "L1_ld.sum 8"].map(|rows| read(&ncu("k", "7.5", rows)));
    assert!(attempt([&time, &loads], "", Some(5.0)).unwrap().1);
    assert!(attempt([&time, &loads], "--metrics time", Some(5.0)).unwrap().1);
    assert!(attempt([&time, &loads], "--metrics tmie", None).unwrap_err().to_string().contains("`tmie`"));
}

#[test]
fn kernels_are_not_paired_by_guessing() {
    let two = |names: [&str; 2]| read(&names.map(|name| ncu(name, "7.5", "Duration us 3")).concat());
    let error = attempt([&two(["a", "b"]), &two(["c", "d"])], "", None).unwrap_err().to_string();
    assert!(error.contains("the first has a and b, and the second c and d"), "{error}");
}

fn keys(value: &Value, found: &mut BTreeSet<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| keys(item, found)),
        Value::Object(fields) => {
            found.extend(fields.keys().cloned());
            fields.values().for_each(|field| keys(field, found));
        }
        _ => {}
    }
}

#[test]
fn the_docs_name_every_field_of_the_json_and_its_version() {
    let (file, slow) = (ncu("k", "7.5", STRIDED), fixture::transpose("h100"));
    let fails = "--json --assert l1tex__t_sectors.sum<1";
    for (page, version, json) in [
        ("reports.md", "warpgrind_report", report(&slow, &format!("{fails} --why lts__t_sectors.max"))),
        ("real-profiles.md", "warpgrind_report", report(&read(&file), "--json")),
        ("real-profiles.md", "warpgrind_explanation", explain_with(&file, None, "--json")),
        ("comparing.md", "warpgrind_diff", attempt([&copy(), &slow], "--json", Some(1.0)).unwrap().0),
    ] {
        let docs = std::fs::read_to_string(format!("{}/../../docs/{page}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        let (json, mut found): (Value, _) = (serde_json::from_str(&json).unwrap(), BTreeSet::new());
        assert!(docs.contains(&format!("`{version}` (the version, {})", json[version])), "{page}");
        keys(&json, &mut found);
        found.retain(|key| !docs.contains(&format!("`{key}`")));
        assert!(found.is_empty(), "{page} lacks {found:?}");
    }
}
