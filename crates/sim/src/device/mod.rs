//! The device, as a runtime library sees it. Nothing runs between calls.

mod checks;
mod launches;
mod sampling;
mod void;

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use warpgrind_chip::Chip;
use warpgrind_exec::lanes::Vectors;
use warpgrind_memory::Transfer;
use warpgrind_profile::{self as profile, LoadCaching, Occupancy};
use warpgrind_ptx::{Module, VariableId};

pub use self::launches::{Paused, Stage};
use crate::checking::Checker;
use crate::facilities::Equipment;
use crate::float_mode::DefaultFloatMode;
use crate::heap::{Allocation, Heap, MemoryError, MemoryKind};
use crate::kernel::{Kernel, KernelId, KernelInfo};
use crate::launch::{self, Common, Engine, LaunchConfig, LaunchError};
use crate::mapping::Mapping;
use crate::module::{Assembly, LoadedModule, ModuleId};
use crate::reuse::{Estimates, LaunchCache, Reused, Times};

#[derive(Clone, Debug)]
pub struct Options {
    /// Host threads; 0 for one on each core.
    pub threads: usize,
    pub vectors: Vectors,
    /// Whether each profiled launch begins with empty caches.
    pub flush: bool,
    /// The default for global loads, in place of the binary's.
    pub load_caching: Option<LoadCaching>,
    /// For one launch.
    pub time_limit: Option<Duration>,
    pub trials: profile::Trials,
    /// Whether a launch may take an earlier one's profile, or be skipped, where that changes nothing.
    pub reuse: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            threads: 0,
            vectors: Vectors::widest(),
            flush: true,
            load_caching: None,
            time_limit: None,
            trials: profile::Trials::Brief,
            reuse: true,
        }
    }
}

pub struct Device {
    /// No other device has it.
    id: u64,
    chip: Chip,
    options: Options,
    heap: Heap,
    modules: Vec<LoadedModule>,
    kernels: Vec<Kernel>,
    kernel_ids: HashMap<(ModuleId, String), KernelId>,
    /// The first has the caches that last from launch to launch. The others serve while launches are paused.
    engines: Vec<Engine>,
    common: Common,
    cache: LaunchCache,
    times: Times,
    estimates: Estimates,
    unfinished: Vec<void::Unfinished>,
    checker: Checker,
    pub equipment: Equipment,
}

impl Device {
    pub fn new(chip: Chip, options: Options) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let (heap, engine) =
            (Heap::new(chip.dram.size_mib << 20), Engine::new(&chip, options.threads, options.vectors));
        Self {
            id: NEXT_ID.fetch_add(1, Relaxed),
            chip,
            options,
            heap,
            modules: vec![],
            kernels: vec![],
            kernel_ids: HashMap::new(),
            engines: vec![engine],
            common: Common::default(),
            cache: LaunchCache::default(),
            times: Times::default(),
            estimates: Estimates::default(),
            unfinished: vec![],
            checker: Checker::default(),
            equipment: Equipment::default(),
        }
    }

    pub fn chip(&self) -> &Chip {
        &self.chip
    }

    pub fn reused(&self) -> Reused {
        self.cache.reused
    }

    /// The memory is zeroed. Device addresses are not host addresses; managed and pinned ones are.
    pub fn allocate(&mut self, kind: MemoryKind, size: u64) -> Result<u64, MemoryError> {
        let address = self.heap.allocate(kind, size)?.allocation.address;
        // The host's own writes to the other kinds are not seen.
        if kind == MemoryKind::Device && self.checker.checking.is_whole() {
            self.checker.memory.unset.unset(address..address + size);
        }
        Ok(address)
    }

    /// Lets kernels reach the program's own memory.
    ///
    /// # Safety
    /// The memory must stay readable and writable until it is passed to [`Device::free`].
    #[allow(unsafe_code)]
    pub unsafe fn register(&mut self, host: *mut u8, size: u64) -> Result<(), MemoryError> {
        // SAFETY: the caller's promise is the mapping's, which `free` drops.
        self.heap.register(unsafe { Mapping::borrowed(host, size) }, size)
    }

    pub fn free(&mut self, address: u64) -> Result<(), MemoryError> {
        let size = self.find(address).map_or(0, |allocation| allocation.size);
        self.heap.free(address).map(|()| self.checker.memory.forget(address..address + size))
    }

    /// Device addresses that have no memory until [`Device::open`] gives them some.
    pub fn reserve(&mut self, size: u64, alignment: u64) -> Result<u64, MemoryError> {
        self.heap.reserve(size, alignment)
    }

    pub fn unreserve(&mut self, address: u64) {
        self.heap.unreserve(address);
    }

    /// Makes an allocation of reserved addresses. What they hold outlasts it.
    pub fn open(&mut self, address: u64, size: u64) -> Result<(), MemoryError> {
        self.heap.open(address, size)
    }

    /// The allocation or variable that holds an address.
    pub fn find(&self, address: u64) -> Option<Allocation> {
        self.heap.entry_at(address).map(|entry| entry.allocation)
    }

    pub fn free_bytes(&self) -> u64 {
        self.heap.free_bytes()
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), MemoryError> {
        self.pass_through_l2(address, bytes.len() as u64, Transfer::Written)?;
        self.write_uncached(address, bytes)
    }

    pub fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), MemoryError> {
        self.pass_through_l2(address, bytes.len() as u64, Transfer::Read)?;
        self.heap.read(address, bytes)
    }

    pub fn copy(&mut self, to: u64, from: u64, size: u64) -> Result<(), MemoryError> {
        self.pass_through_l2(from, size, Transfer::Read)?;
        self.pass_through_l2(to, size, Transfer::Written)?;
        self.heap.copy(to, from, size).map(|()| self.checker.memory.unset.copy(to, from, size))
    }

    pub fn fill(&mut self, address: u64, byte: u8, size: u64) -> Result<(), MemoryError> {
        self.pass_through_l2(address, size, Transfer::Filled)?;
        self.heap.fill(address, byte, size).map(|()| self.checker.memory.unset.set(address..address + size))
    }

    /// The modelled caches know nothing of it.
    pub fn write_uncached(&mut self, address: u64, bytes: &[u8]) -> Result<(), MemoryError> {
        self.heap.write(address, bytes).map(|()| self.checker.memory.unset.set(address..address + bytes.len() as u64))
    }

    /// Likewise.
    pub fn read_uncached(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), MemoryError> {
        self.heap.read(address, bytes)
    }

    /// Where in the host's memory a range is, until it is freed. The caches take it as a copy.
    /// The caller may write there between any two launches, whatever `writes` says.
    pub fn expose(&mut self, address: u64, size: u64, writes: bool) -> Result<u64, MemoryError> {
        self.pass_through_l2(address, size, if writes { Transfer::Written } else { Transfer::Read })?;
        match writes {
            true => self.heap.host_changes(address..address + size),
            false => self.heap.host_reads(&(address..address + size)),
        }
        self.find(address).inspect(|whole| self.checker.memory.unset.set(whole.address..whole.address + whole.size));
        self.heap.expose(address, size)
    }

    /// The lines that persist in L2 go by age again.
    pub fn reset_persisting_lines(&mut self) {
        self.engines.iter_mut().for_each(|engine| engine.l2.reset_persisting());
    }

    /// A copy does, if the caches are kept between launches.
    fn pass_through_l2(&mut self, address: u64, size: u64, transfer: Transfer) -> Result<(), MemoryError> {
        let chunk = self.heap.chunk_holding(address, size)?;
        if !self.options.flush && !chunk.kind.is_in_host_memory() && self.engines[0].is_free() {
            self.engines[0].l2.transfer(address.wrapping_add(chunk.shift()), size, transfer);
        }
        Ok(())
    }

    /// Allocates and fills the module's variables. `name` is what messages call its text.
    pub fn load(&mut self, module: Module, name: &str, assembly: Assembly) -> Result<ModuleId, MemoryError> {
        self.modules.push(LoadedModule::new(module, name, assembly, &mut self.heap)?);
        Ok(ModuleId(self.modules.len() - 1))
    }

    /// Gives a module's variables their initial values again, except the managed ones.
    pub fn restore(&mut self, module: ModuleId) -> Result<(), MemoryError> {
        self.modules[module.0].restore(&mut self.heap)
    }

    /// Drops the texture and surface objects, and the heap behind `malloc`.
    pub fn clear_equipment(&mut self) {
        self.equipment.clear(&mut self.heap);
    }

    /// The `__device__`, `__constant__` and `__managed__` variables.
    pub fn symbols(&self, module: ModuleId) -> impl Iterator<Item = (&str, Allocation)> {
        let module = &self.modules[module.0];
        let variables = (0..).map(VariableId).zip(&module.ptx.variables);
        variables.filter_map(|(id, variable)| Some((variable.name.as_str(), self.find(*module.addresses.get(&id)?)?)))
    }

    pub fn symbol(&self, module: ModuleId, name: &str) -> Option<Allocation> {
        self.symbols(module).find(|symbol| symbol.0 == name).map(|symbol| symbol.1)
    }

    pub fn kernel_names(&self, module: ModuleId) -> Vec<String> {
        self.modules[module.0].kernels().map(|(_, name)| name.into()).collect()
    }

    /// The name of the function that a module's code knows by this address.
    pub fn function_at(&self, module: ModuleId, address: u64) -> Option<&str> {
        let index = warpgrind_compile::windows::function_at(address)?.index();
        Some(&self.modules[module.0].ptx.functions.get(index)?.name)
    }

    pub fn kernel(&mut self, module: ModuleId, mangled: &str) -> Option<KernelId> {
        let key = (module, mangled.to_string());
        if !self.kernel_ids.contains_key(&key) {
            let loaded = &self.modules[module.0];
            let (function, _) = loaded.kernels().find(|&(_, name)| name == mangled)?;
            let _mode = DefaultFloatMode::enter();
            self.kernels.push(Kernel::new(
                module,
                loaded,
                function,
                &self.chip,
                self.options.vectors,
                self.options.load_caching,
            ));
            self.kernel_ids.insert(key.clone(), KernelId(self.kernels.len() - 1));
        }
        Some(self.kernel_ids[&key])
    }

    pub fn info(&self, kernel: KernelId) -> &KernelInfo {
        &self.kernels[kernel.0].info
    }

    pub fn description(&self, kernel: KernelId) -> &profile::Kernel {
        &self.kernels[kernel.0].description
    }

    /// For a kernel whose compiler knows better names than its PTX has.
    pub fn rename(&mut self, kernel: KernelId, name: String, parameters: Vec<String>) {
        let Kernel { info, description, .. } = &mut self.kernels[kernel.0];
        (info.name, description.name, description.parameter_names) = (name.clone(), name, parameters);
    }

    /// `blocks_per_sm` is 0 if a block does not fit.
    pub fn occupancy(&self, kernel: KernelId, config: &LaunchConfig) -> Occupancy {
        launch::occupancy_of(&self.chip, &self.kernels[kernel.0], config)
    }

    /// As the runtime's calculator has it, which takes a preferred carve-out at its word.
    pub fn calculated_occupancy(&self, kernel: KernelId, config: &LaunchConfig) -> Occupancy {
        launch::calculated_occupancy(&self.chip, &self.kernels[kernel.0], config)
    }

    /// Whether the chip would take a launch.
    pub fn check(&self, kernel: KernelId, config: &LaunchConfig) -> Result<(), LaunchError> {
        launch::check(&self.chip, &self.kernels[kernel.0], config).map(drop)
    }
}
