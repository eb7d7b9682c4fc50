//! Which addresses and branches become scalars, and which loops can leap. Results are held to the reference interpreter elsewhere.

use std::collections::HashMap;

use warpgrind_compile::stack::Stack;
use warpgrind_compile::{CompileError, Costs, Settings, Target};
use warpgrind_lanes::Vectors;
use warpgrind_ptx::{FunctionId, Module};

use crate::program::{Action, Program, Step};

type Build = fn(&Module, FunctionId, &Settings, Vectors) -> Result<Program, CompileError>;

fn program(body: &str, build: Build) -> Program {
    let text = format!(
        ".version 8.0\n.target sm_90\n.address_size 64\n.entry k(.param .u64 data, .param .u32 n) {{
        .reg .pred %p, %more; .reg .b32 %n, %block, %thread, %i, %k, %x; .reg .b64 %data, %at;
        ld.param.u64 %data, [data]; ld.param.u32 %n, [n]; mov.u32 %block, %ctaid.x; mov.u32 %thread, %tid.x;
        {body} ret; }}"
    );
    let target = Target { architecture: 90, optimises: true, contracts: true };
    let settings = Settings {
        target,
        costs: Costs::default(),
        addresses: &HashMap::new(),
        stack: &Stack::default(),
        listing: None,
    };
    build(&warpgrind_ptx::parse(&text).unwrap(), FunctionId(0), &settings, Vectors::widest()).unwrap()
}

/// For each access and branch in order, whether it takes a scalar.
fn scalar_uses(body: &str) -> Vec<bool> {
    let uses = program(body, crate::build).steps.into_iter().filter_map(|step| match step {
        Step::Act(_, Action::Memory(memory)) => Some(memory.pattern.is_some()),
        Step::Act(_, Action::Branch { is_uniform, .. }) => Some(is_uniform),
        _ => None,
    });
    uses.collect()
}

#[test]
fn a_loop_behind_a_test_of_bounds_walks_a_scalar_pointer() {
    let uses = scalar_uses(
        r#"mad.lo.s32 %i, %block, 256, %thread; setp.ge.s32 %p, %i, %n; @%p bra done;
        mad.wide.s32 %at, %i, 4, %data; mov.u32 %k, 0;
        again: .pragma "nounroll";
        st.global.u32 [%at], %k; add.u64 %at, %at, 4096; add.u32 %k, %k, 1; setp.lt.u32 %more, %k, %n; @%more bra again;
        done:"#,
    );
    assert_eq!(uses, [false, true, true]);
}

#[test]
fn an_or_is_a_sum_only_if_its_terms_have_no_bits_in_common() {
    let with_shift = |bits: u32| {
        scalar_uses(&format!(
            "shl.b32 %k, %block, {bits}; or.b32 %i, %k, %thread; mad.wide.s32 %at, %i, 4, %data; st.global.u32 [%at], %n;"
        ))
    };
    assert_eq!([with_shift(10), with_shift(9)], [[true], [false]]);
}

#[test]
fn an_index_that_each_lane_loads_is_no_scalar() {
    let uses = scalar_uses(
        "mad.wide.s32 %at, %thread, 4, %data; ld.global.u32 %x, [%at]; mad.wide.s32 %at, %x, 4, %data;
        st.global.u32 [%at], %n;",
    );
    assert!(!uses[1]);
}

#[test]
fn a_loop_can_leap_unless_what_it_leaves_behind_needs_its_accesses_or_its_branches() {
    let can_leap = |round: &str| {
        let body = format!(
            r#".shared .b32 word; .reg .b64 %to; mov.u32 %k, 0; mov.u32 %i, %thread;
            again: .pragma "nounroll";
            mad.wide.s32 %at, %i, 4, %data; ld.global.u32 %x, [%at]; st.global.u32 [%at+4], %x; {round}
            add.u32 %k, %k, 1; setp.lt.u32 %more, %k, %n; @%more bra again;
            done: mad.wide.s32 %at, %i, 4, %data; st.global.u32 [%at], %k;"#
        );
        program(&body, crate::build_skeleton).loops.len() == 1
    };
    let gather = "mad.wide.s32 %to, %x, 4, %data; st.global.u32 [%to], %k; add.u32 %i, %i, 32;";
    for round in ["add.u32 %i, %i, 32; bar.sync 0;", "mul.lo.u32 %i, %i, 5; rem.u32 %i, %i, %n;", gather] {
        assert!(can_leap(round), "{round}");
    }
    for round in [
        "mov.u32 %i, %x;",
        "setp.eq.u32 %p, %x, 0; @%p bra done;",
        "setp.lt.u32 %p, %k, %thread; @%p bra same; st.global.u32 [%at], %k; add.u32 %i, %i, 1; same:",
        "st.shared.u32 [word], %k; bar.sync 0; ld.shared.u32 %x, [word]; mad.wide.s32 %to, %x, 4, %data; st.global.u32 [%to], %k;",
        "add.u32 %i, %i, 32; bar.sync 1, 64;",
    ] {
        assert!(!can_leap(round), "{round}");
    }
}
