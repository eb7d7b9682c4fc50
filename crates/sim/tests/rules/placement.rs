//! Which SMs blocks go to.

use std::collections::HashMap;

use warpgrind_sim::{LaunchConfig, MemoryKind};

use crate::controls::h100;
use crate::launch::{HEADER, load};

/// Of the blocks in the middle of a grid, the share that come 119 to 145 after their SM's last.
fn share_in_rotation(threads: u32) -> f64 {
    const BLOCKS: usize = 24_000;
    let mut device = h100();
    let kernel = load(
        &mut device,
        &format!(
            "{HEADER}.entry k(.param .u64 buffer) {{ .reg .b64 %at; .reg .b32 %x, %sm;
        ld.param.u64 %at, [buffer]; mov.u32 %x, %ctaid.x; mad.wide.u32 %at, %x, 4, %at;
        ld.global.u32 %x, [%at+{}]; mov.u32 %sm, %smid; mad.lo.u32 %sm, %x, %x, %sm; st.global.u32 [%at], %sm; ret; }}",
            4 * BLOCKS
        ),
    );
    let (buffer, mut sms) = (device.allocate(MemoryKind::Device, 8 * BLOCKS as u64).unwrap(), vec![0; 8 * BLOCKS]);
    device.write(buffer, &sms).unwrap();
    let config =
        LaunchConfig { grid: [BLOCKS as u32, 1, 1], block: [threads, 1, 1], profiled: true, ..Default::default() };
    device.launch(kernel, &config, &buffer.to_le_bytes(), &mut |_| true).unwrap();
    device.read(buffer, &mut sms).unwrap();
    let (middle, mut last) = (sms.chunks(4).enumerate().skip(BLOCKS / 2).take(2000), HashMap::new());
    let gaps: Vec<_> = middle.filter_map(|(block, sm)| Some(block - last.insert(sm, block)?)).collect();
    gaps.iter().filter(|gap| (119..=145).contains(*gap)).count() as f64 / gaps.len() as f64
}

/// In validation/hardware/probes/rotation.csv, the shares are 0.98 and 0.09.
#[test]
fn short_blocks_of_one_warp_go_round_the_sms_and_larger_ones_do_not() {
    let [small, large] = [32, 256].map(share_in_rotation);
    assert!(small > 0.9 && large < 0.3, "{small} and {large}");
}
