//! A kernel at the limit of one unit must land near that unit's peak, on every chip.

use warpgrind_chip::{Chip, built_in, find};
use warpgrind_sim::{Device, MemoryKind, Options};

use crate::launch::{HEADER, launch, load};

const BLOCKS: u32 = 4;
const CHAINS: u32 = 4;
const COPIES: u32 = 16;
const FMA_F32: (&str, &str) = ("f32", "fma.rn.f32 %X, %X, %a, %a");
const FMA_F64: (&str, &str) = ("f64", "fma.rn.f64 %X, %X, %a, %a");
const TENSOR: (&str, &str) = (
    "f32",
    "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%X, %Xb, %Xc, %Xd}, {%h, %h}, {%h}, {%X, %Xb, %Xc, %Xd}",
);

/// Without what any launch takes.
fn seconds(chip: &Chip, body: &str, blocks: u32, bytes: u64) -> f64 {
    let mut device = Device::new(chip.clone(), Options { threads: 1, ..Options::default() });
    let buffer = device.allocate(MemoryKind::Device, bytes).unwrap();
    let ptx = format!(
        "{HEADER}.entry k(.param .u64 buffer) {{
        .reg .pred %p; .reg .b32 %i, %h; .reg .b64 %at;
        ld.param.u64 %at, [buffer]; mov.u32 %h, %tid.x;
        {body} ret; }}"
    );
    let kernel = load(&mut device, &ptx);
    let cycles = launch(&mut device, kernel, blocks, [256, 1, 1], &[buffer]).profile.unwrap().cycles;
    (cycles - u64::from(chip.latency.launch)) as f64 / (1e6 * f64::from(chip.sm.clock_mhz))
}

/// Threads' instructions a second. One SM stands for all, since they share nothing.
fn rate(chip: &Chip, (kind, instruction): (&str, &str), results: u32) -> f64 {
    // A pipe with many results in a cycle needs more work to hide how the kernel starts and ends.
    let rounds = match results {
        ..16 => 4,
        16..128 => 12,
        _ => 64,
    };
    let each =
        |text: &str| (0..CHAINS).map(|chain| text.replace("%X", &format!("%x{chain}")) + ";").collect::<String>();
    let (is_tensor, mut start, mut end) = (instruction == TENSOR.1, String::new(), String::new());
    let parts = if is_tensor { &["", "b", "c", "d"][..] } else { &[""] };
    let from = if kind == "u32" { "cvt.u32.u32".to_owned() } else { format!("cvt.rn.{kind}.u32") };
    for register in (0..CHAINS).flat_map(|chain| parts.iter().map(move |part| format!("%x{chain}{part}"))) {
        start += &format!(".reg .{kind} {register}; add.{kind} {register}, %last, %a; mov.{kind} %last, {register};");
        end += &format!("add.{kind} %a, %a, {register};");
    }
    // A product takes the host far longer, and the chip too.
    let copies = if is_tensor { COPIES / 2 } else { COPIES };
    let body = format!(
        ".reg .{kind} %a, %last; shr.u32 %h, %h, 10; {from} %a, %h; mov.{kind} %last, %a; {start} mov.u32 %i, 0;
        again: {} add.u32 %i, %i, 1; setp.lt.u32 %p, %i, {rounds}; @%p bra again;
        {end} setp.eq.u32 %p, %h, 999; @%p st.global.{kind} [%at], %a;",
        each(instruction).repeat(copies as usize),
    );
    let mut one_sm = chip.clone();
    (one_sm.sm.count, one_sm.gpc.count) = (1, 1);
    f64::from(BLOCKS * 256 * rounds * CHAINS * copies) * f64::from(chip.sm.count) / seconds(&one_sm, &body, BLOCKS, 256)
}

fn is_near(rate: f64, peak: f64) -> bool {
    (0.8..=1.005).contains(&(rate / peak))
}

#[test]
fn each_pipe_reaches_the_rate_in_its_chips_file() {
    let (mut wrong, mut seen) = (Vec::new(), Vec::new());
    for chip in built_in() {
        let pipes = chip.pipes;
        // Boards of one chip have the same SM.
        if seen.contains(&(pipes, chip.compute_capability)) {
            continue;
        }
        seen.push((pipes, chip.compute_capability));
        for (kernel, results) in [
            (FMA_F32, pipes.fp32.rate),
            (FMA_F64, pipes.fp64.rate),
            (("u32", "shf.l.wrap.b32 %X, %X, %a, %h"), pipes.integer.rate),
            (("f32", "ex2.approx.ftz.f32 %X, %X"), pipes.special.rate),
            // A warp's product has 1,024 multiply-adds. With tensor memory, only `tcgen05` reaches the peak.
            (TENSOR, if chip.tensor_memory.bytes_per_cycle == 0 { pipes.tensor_fp16.rate / 32 } else { 0 }),
        ] {
            let issued = results.min(32 * chip.sm.issue_per_cycle);
            let peak = chip.operations_per_second(issued) / 2.0;
            if let Some(rate) =
                (results != 0).then(|| rate(&chip, kernel, results)).filter(|&rate| !is_near(rate, peak))
            {
                wrong.push(format!("{} on {}: {:.2} of the peak", kernel.1, chip.id, rate / peak));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

/// From NVIDIA's data sheets and architecture papers, in 10^12 operations a second.
#[test]
fn doubles_reach_the_published_rates() {
    for (id, published) in
        [("p100", 4.76), ("v100", 7.07), ("t4", 0.254), ("a100", 9.75), ("rtx4090", 1.29), ("h100", 33.5)]
    {
        let chip = find(id).unwrap();
        let rate = 2.0 * rate(&chip, FMA_F64, chip.pipes.fp64.rate) / 1e12;
        assert!(is_near(rate, published), "{id}: {rate}");
    }
}

#[test]
fn a_stream_reaches_most_of_drams_peak() {
    // One load a thread would be too few bytes in flight for the widest buses.
    let body = ".reg .b32 %x<8>; .reg .b64 %offset;
        mov.u32 %i, %ctaid.x; mad.lo.u32 %i, %i, 512, %h; mul.wide.u32 %offset, %i, 16; add.u64 %at, %at, %offset;
        ld.global.v4.u32 {%x0, %x1, %x2, %x3}, [%at]; ld.global.v4.u32 {%x4, %x5, %x6, %x7}, [%at + 4096];
        lop3.b32 %x0, %x0, %x1, %x2, 0xfe; lop3.b32 %x3, %x3, %x4, %x5, 0xfe; lop3.b32 %x0, %x0, %x6, %x7, 0xfe;
        setp.gt.u32 %p, %x0, %x3; @%p trap;";
    let share = |chip: &Chip| {
        let blocks = 32 * chip.sm.count;
        let bytes = u64::from(blocks) * 512 * 16;
        (chip.id.clone(), bytes as f64 / seconds(chip, body, blocks, bytes) / chip.dram_bytes_per_second())
    };
    // Check bits take up to a fifth of the bus, and so short a stream spends a tenth of its time starting.
    let wrong: Vec<_> = built_in().iter().map(share).filter(|(_, share)| !(0.65..1.0).contains(share)).collect();
    assert!(wrong.is_empty(), "{wrong:?}");
}
