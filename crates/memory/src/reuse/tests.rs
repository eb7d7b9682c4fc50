use warpgrind_lanes::Vectors;

use super::*;
use crate::{L2, L2Workspace, Outbox, RequestBatch, Site};

fn hit_rate(curve: &Curve, bytes: u64) -> f64 {
    curve.hit_rates().nth(Curve::step_for(bytes)).unwrap().1
}

#[test]
fn a_size_has_the_first_step_that_holds_it() {
    assert_eq!([0, 1, 4, 5, 40].map(Curve::bytes_at), [1024, 1280, 2048, 2560, 1 << 20]);
    assert_eq!(Curve::step_for(0), 0);
    for step in 0..100 {
        assert_eq!(Curve::step_for(Curve::bytes_at(step)), step);
        assert_eq!(Curve::step_for(Curve::bytes_at(step) + 1), step + 1);
    }
}

#[test]
fn a_short_sweep_is_followed_exactly() {
    let mut stack = Stack::new(16 << 10, 1, 16);
    (0..4).flat_map(|_| 0..80).for_each(|line| stack.visit(line, 0b0011, 0b0011, 0));
    // The rest of a line was never fetched, so it misses at any size.
    stack.visit(79, 0b1100, 0b1100, 0);
    let curve = stack.curve(CacheLevel::L1, 642).unwrap();
    let fits = Curve::step_for(80 * 128);
    assert_eq!(curve.misses[fits - 1..=fits], [642, 162]);
    assert_eq!(curve.misses.last(), Some(&162));
}

/// The hit rate in 16 KiB of loads of one sector each.
fn sampled(lines: impl Iterator<Item = u32> + Clone) -> f64 {
    let mut stack = Stack::new(16 << 10, 1, 16);
    for line in lines.clone() {
        if hash(line) < stack.threshold {
            stack.visit(line, 1, 1, 0);
        }
    }
    hit_rate(&stack.curve(CacheLevel::L1, lines.count() as u64).unwrap(), 16 << 10)
}

#[test]
fn lines_that_are_read_once_never_hit() {
    assert_eq!(sampled((0..20_000u32).map(|number| number * number)), 0.0);
}

#[test]
fn one_busy_line_hits_whether_or_not_it_is_in_the_sample() {
    for is_sampled in [true, false] {
        let busy = (1 << 20..).find(|&line| (hash(line) < 1 << 24) == is_sampled).unwrap();
        let rate = sampled((0..50_000).flat_map(|line| [line, busy]));
        assert!((rate - 0.5).abs() < 0.02, "{rate}");
    }
}

/// Reads `bytes` from start to end in each of some launches, `sweeps` times over.
fn sweep(gpu: &str, bytes: u64, sweeps: u64, flushes: &[bool]) -> Option<Curve> {
    let chip = warpgrind_chip::find(gpu).unwrap();
    let (mut l2, mut outbox, mut batches) = (L2::new(&chip), Outbox::default(), [RequestBatch::new(&chip, 0)]);
    (0..sweeps).for_each(|_| outbox.fetch(Site::new(0, 1), 1 << 30, bytes));
    batches[0].pack(Vectors::PLAIN, &mut outbox, 1);
    for &flush in flushes {
        l2.begin_launch(flush);
        l2.shards()[0].take(Vectors::PLAIN, &mut L2Workspace::default(), &batches);
    }
    l2.curve(sweeps * bytes / 32)
}

#[test]
fn three_of_four_sweeps_hit_in_a_cache_that_holds_them_and_none_in_a_smaller_one() {
    for (gpu, bytes) in [("t4", 9 << 20), ("t4", 2 << 20), ("h100", 6 << 20), ("gtx580", 2 << 20)] {
        let curve = sweep(gpu, bytes, 4, &[true]).unwrap();
        // A miss of a whole line brings no neighbour, so only reuse hits.
        assert!(hit_rate(&curve, bytes * 3 / 4) < 0.03, "{gpu} {curve:?}");
        assert!((hit_rate(&curve, bytes * 9 / 8) - 0.75).abs() < 0.03, "{gpu} {curve:?}");
    }
}

#[test]
fn an_earlier_launch_counts_unless_the_cache_was_flushed() {
    let second = |flush| hit_rate(&sweep("t4", 2 << 20, 1, &[true, flush]).unwrap(), 4 << 20);
    assert!(second(false) > 0.97 && second(true) < 0.03);
}

#[test]
fn too_small_a_sample_gives_no_curve() {
    assert_eq!(sweep("h100", 4096, 1, &[true]), None);
}

#[test]
fn the_stack_stays_small_however_many_lines_pass() {
    let mut stack = Stack::new(50 << 20, 80, LEAST_L2_SCALE);
    for line in 0..200_000 {
        if hash(line) < stack.threshold {
            stack.visit(line, 1, 1, 0);
            assert!(stack.lines.len() as u64 <= MOST_LINES + 2);
        }
    }
}
