//! Checks a launch against the chip's limits, and plans it.

use warpgrind_chip::Chip;
use warpgrind_exec::Geometry;
use warpgrind_profile::Occupancy;

use super::buffers::Buffers;
use super::local::LocalLayout;
use super::{LaunchConfig, LaunchError, Plan, Request};
use crate::kernel::Kernel;
use crate::occupancy::{Carveout, block_bytes, occupancy};

const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
const MAX_LOCAL_BYTES: u32 = 512 << 10;
/// CUDA's default stack is 1 KiB, but programs that use somewhat more are seldom caught on hardware.
const LEAST_STACK_BYTES: u32 = 4096;
/// The driver's own limit, unless the program sets another.
const DEFAULT_STACK_BYTES: u32 = 1024;

pub fn block_threads(config: &LaunchConfig) -> u32 {
    config.block.into_iter().fold(1, u32::saturating_mul)
}

fn shared_bytes(kernel: &Kernel, config: &LaunchConfig) -> u32 {
    match (&kernel.program, config.dynamic_shared_bytes) {
        (Ok(program), dynamic @ 1..) => program.dynamic_shared_start.saturating_add(dynamic),
        _ => kernel.info.static_shared_bytes,
    }
}

pub fn occupancy_of(chip: &Chip, kernel: &Kernel, config: &LaunchConfig) -> Occupancy {
    occupancy(
        chip,
        block_threads(config),
        &kernel.info,
        shared_bytes(kernel, config),
        config.carveout_percent.map_or(Carveout::Default, Carveout::Preferred),
    )
}

pub fn calculated_occupancy(chip: &Chip, kernel: &Kernel, config: &LaunchConfig) -> Occupancy {
    let carveout = config.carveout_percent.map_or(Carveout::Default, Carveout::Exact);
    occupancy(chip, block_threads(config), &kernel.info, shared_bytes(kernel, config), carveout)
}

pub fn triple([x, y, z]: [u32; 3]) -> String {
    format!("({x},{y},{z})")
}

fn check_shape(chip: &Chip, kernel: &Kernel, config: &LaunchConfig) -> Result<(), LaunchError> {
    let (name, threads, block) = (&kernel.info.name, block_threads(config), triple(config.block));
    let within = |sizes: [u32; 3], limits: [u32; 3]| {
        sizes.into_iter().zip(limits).all(|(size, limit)| (1..=limit).contains(&size))
    };
    let max_grid = [chip.sm.max_grid_x, 65535, 65535];
    if !within(config.grid, max_grid) {
        let (grid, limit) = (triple(config.grid), triple(max_grid));
        return Err(LaunchError::Configuration(format!(
            "{name} was launched with a grid of {grid}. On this GPU it must be from (1,1,1) to {limit}."
        )));
    }
    if !within(config.block, MAX_BLOCK) || threads > MAX_BLOCK[0] {
        let limit = triple(MAX_BLOCK);
        return Err(LaunchError::Configuration(format!(
            "{name} was launched with blocks of {block}. A block has 1 to 1024 threads, and is at most {limit}."
        )));
    }
    let too_many = kernel.bounds.max_threads.filter(|most| threads > most.iter().copied().fold(1, u32::saturating_mul));
    if let Some(bound) = too_many.or(kernel.bounds.required_threads.filter(|&required| required != config.block)) {
        return Err(LaunchError::Invalid(format!(
            "{name} was launched with blocks of {block}, but its launch bounds say {}.",
            triple(bound)
        )));
    }
    if threads > kernel.info.max_threads {
        let (registers, most) = (kernel.info.registers, kernel.info.max_threads);
        return Err(LaunchError::Resources(format!(
            "{name} uses {registers} registers a thread, so its blocks can have {most} threads, not {threads}."
        )));
    }
    Ok(())
}

/// Gives the launch's cluster, if it has one.
pub fn check(chip: &Chip, kernel: &Kernel, config: &LaunchConfig) -> Result<Option<[u32; 3]>, LaunchError> {
    let name = &kernel.info.name;
    check_shape(chip, kernel, config)?;
    let (shared, occupancy) = (shared_bytes(kernel, config), occupancy_of(chip, kernel, config));
    if shared > chip.shared.max_block_kib * 1024 || occupancy.blocks_per_sm == 0 {
        let most = chip.shared.max_block_kib * 1024;
        return Err(LaunchError::SharedMemory(format!(
            "A block of {name}, with {shared} bytes of shared memory, does not fit on an SM. This GPU gives a block {most}."
        )));
    }
    let cluster = super::clusters::shape(chip, kernel, config)?;
    let resident = u64::from(occupancy.blocks_per_sm * chip.sm.count);
    let blocks: u64 = config.grid.map(u64::from).into_iter().product();
    if config.cooperative && blocks > resident {
        return Err(LaunchError::CooperativeTooLarge(format!(
            "A cooperative launch of {name} has {blocks} blocks, but only {resident} can be resident at once."
        )));
    }
    Ok(cluster)
}

pub(super) fn plan<'a>(request: &Request<'a>) -> Result<Plan<'a>, LaunchError> {
    let Request { chip, kernel, config, arguments, .. } = *request;
    let name = &kernel.info.name;
    let program =
        kernel.program.as_ref().map_err(|error| LaunchError::Invalid(format!("{name} cannot run: {error}.")))?;
    let program = request.skeleton.unwrap_or(program);
    let program = request.watched.map_or(program, |watched| &watched.pass.twin.program);
    let cluster = check(chip, kernel, config)?;
    if arguments.len() < program.parameter_bytes as usize {
        let (given, needed) = (arguments.len(), program.parameter_bytes);
        return Err(LaunchError::Invalid(format!("{name} takes {needed} bytes of arguments, and was given {given}.")));
    }
    if program.local_bytes > MAX_LOCAL_BYTES || program.accesses.len() > warpgrind_memory::Site::MAX_INSTRUCTIONS {
        return Err(LaunchError::Resources(format!(
            "{name} is too large: a thread can have at most {MAX_LOCAL_BYTES} bytes of local memory."
        )));
    }
    let (shared, occupancy) = (shared_bytes(kernel, config), occupancy_of(chip, kernel, config));
    let stack_bytes =
        config.stack_bytes.max(LEAST_STACK_BYTES).saturating_add(program.local_bytes).min(MAX_LOCAL_BYTES);
    let geometry = Geometry {
        grid: config.grid,
        block: config.block,
        cluster,
        dynamic_shared_bytes: config.dynamic_shared_bytes,
        allocated_shared_bytes: block_bytes(chip, shared) - chip.shared.reserved_block_bytes,
        reserved_shared_bytes: chip.shared.reserved_block_bytes,
        stack_bytes,
        workspace: request.workspace,
        sms: chip.sm.count,
        warps_per_sm: chip.sm.max_warps,
        clock_mhz: chip.sm.clock_mhz,
    };
    let local_bytes =
        if program.is_recursive { stack_bytes + program.spill_end } else { program.local_bytes.max(program.spill_end) };
    let mut bound = program.bind(geometry, arguments);
    bound.facilities = request.facilities;
    let buffers = Buffers::new(request, program);
    let is_serial =
        request.watched.is_some_and(|it| it.pass.check.setup.is_serial || geometry.joint_cluster().is_some());
    Ok(Plan {
        request: *request,
        bound,
        takes_turns: is_serial || buffers.may_race(program),
        buffers,
        occupancy,
        modelled: (config.profiled || !request.options.flush) && request.watched.is_none(),
        local: LocalLayout::new(chip, local_bytes, config.stack_bytes.clamp(DEFAULT_STACK_BYTES, MAX_LOCAL_BYTES)),
    })
}
