//! A warp's 32 lanes as masks and addresses: what the executor emits and the memory model takes.
//!
//! Everything here is inlined, so that it gets the vector instructions of its caller. That is also why
//! hot code has plain loops: the compiler may keep `for_each` and `fold` out of line, without them.

mod addresses;
mod named;
mod prefetch;
mod quads;
mod vectors;

pub use addresses::{Addresses, Follower, Run};
pub use prefetch::{prefetch, warm};
pub use quads::{quads_of, rows_of, transposed};
pub use vectors::{Level, Vectors};

pub const LANES: usize = 32;

/// One bit for each lane of a warp.
pub type Mask = u32;
pub const ALL_LANES: Mask = !0;

/// A hash whose highest bits fall evenly, whatever the numbers' stride: a product with the golden ratio.
#[inline(always)]
pub fn scattered(number: u32) -> u32 {
    number.wrapping_mul(0x9e37_79b9)
}

/// The lanes of a mask, in ascending order.
#[inline(always)]
pub fn lanes_of(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| first_lane(mask));
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// The lowest lane of a mask, or 0 if it has none.
#[inline(always)]
pub fn first_lane(mask: Mask) -> usize {
    mask.trailing_zeros() as usize % LANES
}

/// `count` lanes, from 1 to 32, starting at `first`.
#[inline(always)]
pub fn lane_range(first: u32, count: u32) -> Mask {
    (ALL_LANES >> (32 - count)) << first
}

#[inline(always)]
pub fn has_lane(mask: Mask, lane: usize) -> bool {
    mask & (1 << lane) != 0
}

/// Which of 16 things pass a test. Going through bytes lets the compiler use one vector compare.
#[inline(always)]
pub fn which_of_16(test: impl Fn(usize) -> bool) -> u32 {
    let mut passed = [0; 16];
    for (index, byte) in passed.iter_mut().enumerate() {
        *byte = -i8::from(test(index));
    }
    wide::i8x16::new(passed).move_mask() as u32
}

/// Which of four numbers equal another.
#[inline(always)]
pub fn which_of_4(numbers: &[u32; 4], wanted: u32) -> u32 {
    use wide::CmpEq;
    let numbers: wide::i32x4 = bytemuck::cast(*numbers);
    numbers.cmp_eq(wide::i32x4::splat(wanted.cast_signed())).move_mask() as u32
}

/// The lanes that pass a test.
#[inline(always)]
pub fn lanes_where(test: impl Fn(usize) -> bool) -> Mask {
    which_of_16(&test) | which_of_16(|index| test(index + 16)) << 16
}

/// A value for each lane. Unlike `array::from_fn`, this is always inlined.
#[inline(always)]
pub fn per_lane<T: Copy + Default>(value: impl Fn(usize) -> T) -> [T; LANES] {
    let mut values = [T::default(); LANES];
    for (lane, slot) in values.iter_mut().enumerate() {
        *slot = value(lane);
    }
    values
}

/// Makes the compiler take lanes from memory as they are. Otherwise it follows them one by one across branches,
/// and the vector instructions are lost.
#[inline(always)]
pub fn afresh<R: std::ops::Deref>(lanes: R) -> R {
    std::hint::black_box(lanes)
}

/// The union of the bits of the lanes of a mask.
#[inline(always)]
pub fn union_of(mask: Mask, bits: &[u32; LANES]) -> u32 {
    let mut union = 0;
    for (lane, &bits) in bits.iter().enumerate() {
        union |= if has_lane(mask, lane) { bits } else { 0 };
    }
    union
}

/// Of the lanes of a mask, the first with each value.
#[inline(always)]
pub fn first_of_each<T: PartialEq>(values: &[T; LANES], mut left: Mask) -> Mask {
    let mut firsts = 0;
    while left != 0 {
        let lead = first_lane(left);
        firsts |= 1 << lead;
        left &= !lanes_where(|lane| values[lane] == values[lead]);
    }
    firsts
}
