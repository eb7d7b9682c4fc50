//! The controls of the caches, and the traffic of clusters. The reference programs hold their counters to an H100's.

use warpgrind_explain::{Direction, EntryKind, Ledger, unmodelled};
use warpgrind_metrics::Subject;
use warpgrind_profile::Event;
use warpgrind_sim::{Device, LaunchConfig, MemoryKind, Options};

use crate::launch::{HEADER, launch, load, run_of};
use crate::readings::rows;
use crate::warp::{in_order, on};

pub fn h100() -> Device {
    Device::new(warpgrind_chip::find("h100").unwrap(), Options { threads: 1, ..Options::default() })
}

#[test]
fn createpolicy_gives_the_bits_that_an_h100_gives() {
    let kinds = ["evict_last", "evict_normal", "evict_first", "evict_unchanged", "evict_last.L2::evict_first"];
    let fractional = kinds.map(|kind| format!("createpolicy.fractional.L2::{kind}.b64 %made, %fraction;"));
    let range =
        kinds.map(|kind| format!("createpolicy.range.global.L2::{kind}.b64 %made, [%start], %primary, %total;"));
    let all = fractional.into_iter().chain(range).chain(["createpolicy.cvt.L2.b64 %made, %made;".into()]);
    let body: String =
        all.zip(0..).map(|(make, place)| format!("{make} st.global.u64 [%out+{}], %made;", 8 * place)).collect();
    let mut device = h100();
    let kernel = load(&mut device, &format!(
        "{HEADER}.entry k(.param .u64 out, .param .u64 fraction, .param .u64 start, .param .u64 primary, .param .u64 total) {{
        .reg .b64 %out, %start, %made; .reg .b32 %fraction, %primary, %total;
        ld.param.u64 %out, [out]; ld.param.b32 %fraction, [fraction]; ld.param.u64 %start, [start];
        ld.param.u32 %primary, [primary]; ld.param.u32 %total, [total]; {body} ret; }}"
    ));
    let (out, hexadecimal) =
        (device.allocate(MemoryKind::Device, 88).unwrap(), |text: &str| u64::from_str_radix(text, 16).unwrap());
    for row in rows("probes/policies") {
        let fraction = row["fraction"].parse::<f32>().unwrap().to_bits().into();
        let [primary, total] = ["primary_bytes", "total_bytes"].map(|name| row[name].parse().unwrap());
        launch(&mut device, kernel, 1, [1; 3], &[out, fraction, hexadecimal(&row["start"]), primary, total]);
        let mut bytes = [0; 88];
        device.read(out, &mut bytes).unwrap();
        let made: Vec<u64> = bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect();
        let read = ["fractional", "range", "converted"].iter().flat_map(|&name| row[name].split(' ').map(hexadecimal));
        assert_eq!(made, read.collect::<Vec<_>>(), "{row:?}");
    }
}

#[test]
fn a_launch_gets_the_carve_out_that_an_h100s_driver_gives_it() {
    let mut device = h100();
    let kernel = load(&mut device, &format!("{HEADER}.entry k() {{ ret; }}"));
    let differs = |row: &std::collections::HashMap<String, String>| {
        let numbers: Vec<_> = row["label"].split('_').map(|number| number.parse::<u32>().ok()).collect();
        let (block, dynamic_shared_bytes) = ([numbers[1].unwrap(), 1, 1], numbers[2].unwrap());
        let config = LaunchConfig {
            grid: [4224, 1, 1],
            block,
            dynamic_shared_bytes,
            carveout_percent: numbers[0],
            ..Default::default()
        };
        device.occupancy(kernel, &config).carveout_bytes.to_string() != row["launch__shared_mem_config_size"]
    };
    let wrong: Vec<_> = rows("probes/carveouts").into_iter().filter(differs).map(|row| row["label"].clone()).collect();
    // The rule gives 64 KiB there, and the driver 32.
    assert_eq!(wrong, ["-1_128_4"]);
}

#[test]
fn a_control_that_the_model_ignores_is_named_with_the_counters_that_it_bears_on() {
    let notes = |opcode| unmodelled(on("h100").access(opcode, 4, in_order).run().subject().launch).collect::<Vec<_>>();
    assert_eq!(notes("ld.global.L1::evict_last"), []);
    let [note] = &notes("ld.global.L1::evict_unchanged")[..] else { panic!("one control was ignored") };
    assert!(note.text.contains("`L1::evict_unchanged`") && note.concerns("l1tex__t_sector_hit_rate.pct"));
    assert!(!note.concerns("l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum"));
}

/// One cluster of two blocks.
fn pair_of_warps() -> LaunchConfig {
    LaunchConfig { grid: [2, 1, 1], block: [32, 1, 1], cluster: Some([2, 1, 1]), profiled: true, ..Default::default() }
}

/// Each of two blocks loads a row from the other and adds to it, multicasts 256 bytes, and stages 512 that it splits.
#[test]
fn the_ledgers_account_for_other_blocks_memory_multicast_and_split_sectors() {
    let mut device = h100();
    let kernel = load(&mut device, &format!(
        "{HEADER}.entry k(.param .u64 buffer) {{
        .shared .align 128 .b8 tile[2048]; .shared .align 8 .b64 signal;
        .reg .b64 %in, %at; .reg .b32 %lane, %rank, %own, %there, %x; .reg .b16 %both; .reg .pred %p;
        ld.param.u64 %in, [buffer]; mov.u32 %lane, %laneid; mov.u32 %rank, %cluster_ctarank; mov.u32 %own, tile;
        setp.eq.u32 %p, %lane, 0; mov.b16 %both, 3; @%p mbarrier.init.shared.b64 [signal], 1;
        barrier.cluster.arrive; barrier.cluster.wait;
        xor.b32 %x, %rank, 1; mad.lo.u32 %there, %lane, 4, %own; mapa.shared::cluster.u32 %there, %there, %x;
        ld.shared::cluster.u32 %x, [%there]; red.shared::cluster.add.u32 [%there+128], %x;
        mad.lo.u32 %there, %rank, 256, %own; mad.wide.u32 %at, %rank, 256, %in;
        @%p cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%there+256], [%at], 256, [signal], %both;
        mad.lo.u32 %there, %lane, 16, %own; mad.wide.u32 %at, %lane, 16, %in;
        cp.async.cg.shared.global [%there+1040], [%at+1024], 16; cp.async.wait_all;
        barrier.cluster.arrive; barrier.cluster.wait; ret; }}"
    ));
    let buffer = device.allocate(MemoryKind::Device, 4096).unwrap();
    let outcome = device.launch(kernel, &pair_of_warps(), &buffer.to_le_bytes(), &mut |_| true).unwrap();
    let run = run_of(&device, kernel, outcome);
    let subject = Subject { run: &run, launch: &run.launches[0] };
    let count = |event| subject.launch.sites.iter().map(|site| site.counts[event]).sum::<u64>();
    // An atomic's four sectors cross twice. Each of four lines goes to five sectors, in eight halves.
    assert_eq!([Event::BetweenSms, Event::Multicast, Event::FetchedAgain].map(count), [2 * (4 + 8), 2 * 8, 2 * 4 * 3]);
    for direction in [Direction::Reads, Direction::Writes] {
        let entries = Ledger::new(subject, direction).entries;
        assert!(entries.iter().all(|entry| entry.kind != EntryKind::Unexplained), "{entries:#?}");
        assert!(entries.iter().any(|entry| entry.label.contains("another SM of the cluster") && entry.sectors == -8.));
    }
}

#[test]
fn a_chain_of_loads_from_another_block_waits_for_each() {
    let (mut device, link) = (h100(), "ld.shared::cluster.u32 %x, [%there]; add.u32 %there, %there, %x;");
    let kernel = load(&mut device, &format!(
        "{HEADER}.entry k(.param .u64 buffer) {{
        .shared .align 4 .b32 word; .reg .b64 %out; .reg .b32 %there, %x;
        mov.u32 %there, word; st.shared.u32 [word], 0; barrier.cluster.arrive; barrier.cluster.wait;
        mov.u32 %x, %cluster_ctarank; xor.b32 %x, %x, 1; mapa.shared::cluster.u32 %there, %there, %x; {}
        barrier.cluster.arrive; barrier.cluster.wait; ld.param.u64 %out, [buffer]; st.global.u32 [%out], %there; ret; }}",
        link.repeat(200)
    ));
    let buffer = device.allocate(MemoryKind::Device, 4).unwrap();
    let cycles = device.launch(kernel, &pair_of_warps(), &buffer.to_le_bytes(), &mut |_| true).unwrap().cycles;
    // The launch `chain` of validation/hardware/programs/clusters.cu takes 26.9 us at 1.98 GHz.
    assert!((0.8..1.2).contains(&(cycles as f64 / 53_300.0)), "{cycles}");
}

#[test]
fn a_copy_that_bypasses_l1_takes_no_passes_to_hand_over_its_data() {
    const COPIES: u64 = 64;
    let mut device = h100();
    let kernel = load(
        &mut device,
        &format!(
            "{HEADER}.entry k(.param .u64 buffer) {{
        .shared .align 128 .b8 tile[512]; .reg .b64 %at; .reg .b32 %lane, %there;
        ld.param.u64 %at, [buffer]; mov.u32 %lane, %laneid; mov.u32 %there, tile;
        mad.lo.u32 %there, %lane, 16, %there; mad.wide.u32 %at, %lane, 16, %at; {} cp.async.wait_all; ret; }}",
            "cp.async.cg.shared.global [%there], [%at], 16;".repeat(COPIES as usize)
        ),
    );
    let buffer = device.allocate(MemoryKind::Device, 512).unwrap();
    let config = LaunchConfig { grid: [1; 3], block: [32, 1, 1], profiled: true, ..Default::default() };
    let profile = device.launch(kernel, &config, &buffer.to_le_bytes(), &mut |_| true).unwrap().profile.unwrap();
    // One pass looks up its four lines, and four write them.
    assert_eq!(profile.busy.l1, 5 * COPIES);
}
