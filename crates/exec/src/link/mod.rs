//! Turns a compiled kernel into steps over registers.

mod allocate;
mod emit;
mod gates;
mod meanings;
#[cfg(test)]
mod tests;

use warpgrind_compile::{CompileError, Compiled, Settings, Skeleton, compile, scalarise};
use warpgrind_lanes::Vectors;
use warpgrind_ptx::{FunctionId, Module};

use self::emit::Emitter;
pub(crate) use self::meanings::Meanings;
use crate::program::Program;
use crate::watch::Role;

pub fn build(
    module: &Module,
    kernel: FunctionId,
    settings: &Settings,
    vectors: Vectors,
) -> Result<Program, CompileError> {
    link(module, kernel, settings, vectors, Purpose::Run)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Run,
    Skeleton,
    Watch { runs_long: bool },
}

/// The kernel's [`Skeleton`]. Its accesses have the same numbers as the kernel's.
pub fn build_skeleton(
    module: &Module,
    kernel: FunctionId,
    settings: &Settings,
    vectors: Vectors,
) -> Result<Program, CompileError> {
    link(module, kernel, settings, vectors, Purpose::Skeleton)
}

/// A program that tells a [`crate::Watcher`] all that it does. Its accesses are those of the PTX, and take no shortcuts.
/// Machine code pays only for one that `runs_long`.
pub fn build_watched(
    module: &Module,
    kernel: FunctionId,
    settings: &Settings,
    vectors: Vectors,
    runs_long: bool,
) -> Result<Program, CompileError> {
    assert!(!settings.target.optimises, "the assembler's rules would add accesses and hide others");
    let mut program = link(module, kernel, settings, vectors, Purpose::Watch { runs_long })?;
    for (detail, origin) in program.details.iter_mut().zip(&program.origins) {
        let instruction = module.functions[origin.function.index()].instructions.get(origin.instruction as usize);
        detail.role = instruction.map(Role::of).unwrap_or_default();
    }
    Ok(program)
}

fn link(
    module: &Module,
    kernel: FunctionId,
    settings: &Settings,
    vectors: Vectors,
    purpose: Purpose,
) -> Result<Program, CompileError> {
    let meanings =
        if let Purpose::Watch { .. } = purpose { Meanings::watched(vectors) } else { Meanings::new(vectors) };
    let is_native = purpose != Purpose::Watch { runs_long: false };
    let Compiled { mut functions, summary, loads_may_wait } = compile(module, kernel, settings, &meanings)?;
    let skeleton = (purpose == Purpose::Skeleton).then(|| Skeleton::new(module, &functions));
    if let Some(skeleton) = &skeleton {
        functions.iter_mut().for_each(|graph| skeleton.strip(graph));
    }
    // In a debug build, even a plain load may be polling.
    if vectors != Vectors::PLAIN && settings.target.optimises {
        functions.iter_mut().for_each(|graph| scalarise(graph, graph.function == kernel, &meanings));
    }
    if let Some(skeleton) = &skeleton {
        functions.iter_mut().for_each(|graph| skeleton.place_gates(graph, &meanings));
    }
    let mut program = Program {
        accesses: vec![],
        gates: vec![],
        loops: vec![],
        summary,
        vectors,
        steps: vec![],
        origins: vec![],
        details: vec![],
        routines: vec![],
        prologues: Default::default(),
        scratch_rows: 0,
        code: Default::default(),
    };
    let mut emitter = Emitter::new(&mut program, &meanings, loads_may_wait, is_native);
    functions.into_iter().try_for_each(|graph| emitter.function(graph))?;
    emitter.finish()?;
    gates::number_loops(&mut program);
    Ok(program)
}
