//! What each of a kernel's instructions means for the order of accesses.

use std::collections::HashMap;
use std::sync::OnceLock;

use warpgrind_compile::arrays::{Array, Arrays};
use warpgrind_compile::{Access, Caching, Operation, Origin};
use warpgrind_exec::Program;
use warpgrind_profile::Deed;
use warpgrind_ptx::{FunctionId, Instruction, Modifier, Module, Opcode, Operand, Space};

use crate::flow::Flow;
use crate::uses::Uses;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Scope {
    Block,
    Cluster,
    Gpu,
}

impl Scope {
    fn of(instruction: &Instruction) -> Self {
        match () {
            () if instruction.has(Modifier::Cta) => Self::Block,
            () if instruction.has(Modifier::Cluster) => Self::Cluster,
            () => Self::Gpu,
        }
    }
}

/// How a thread learns that an asynchronous access has happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Completion {
    Copies,
    BulkStores,
    Barrier,
    Products,
    /// The products, copies and shifts of `tcgen05`, which a commit reports to a barrier.
    TensorCore,
    TensorLoads,
    TensorStores,
}

impl Completion {
    pub const KINDS: usize = Self::TensorStores as usize + 1;
}

/// A memory instruction.
pub(crate) struct Site {
    pub origin: Origin,
    /// Sites of one source line that do the same share this.
    pub place: u32,
    pub operation: Operation,
    pub width: u32,
    /// Some if it is strong, as PTX says: meant to meet other threads' strong accesses.
    pub scope: Option<Scope>,
    pub releases: bool,
    pub acquires: bool,
    /// A relaxed load in a kernel that has no fence to follow it.
    pub orders_nothing: bool,
    pub completion: Option<Completion>,
    pub is_volatile: bool,
    /// A volatile load that decides no branch. Within a warp it is no signal, but a bet on lockstep.
    pub is_volatile_data: bool,
    /// Of an atomic.
    pub update: Option<Modifier>,
    /// For a load: the store of a constant to its address, if all that it decides is whether to skip that.
    pub saves: Option<Origin>,
    /// For a load: the instructions that may choose its value or not, each with the number of that end.
    pub choices: Vec<(Origin, u32)>,
    /// Of each element of a load, once it has raced. None for one that any thread may use.
    pub uses: OnceLock<Vec<Option<Uses>>>,
    pub array: Option<Array>,
}

impl Site {
    pub fn writes(&self) -> bool {
        self.operation != Operation::Load
    }

    /// Of a write: whether what it leaves is just its operand.
    pub fn overwrites(&self) -> bool {
        matches!(self.update, None | Some(Modifier::Exch))
    }

    pub fn deed(&self) -> Deed {
        match self.operation {
            Operation::Load => Deed::Reads,
            Operation::Store => Deed::Writes,
            Operation::Atomic | Operation::Reduction => Deed::Updates,
        }
    }

    /// Whether it reads shared memory through the asynchronous proxy, if it reads that at all.
    pub fn needs_proxy_fence(&self) -> bool {
        use Completion::{Barrier, BulkStores, Products, TensorCore};
        matches!(self.completion, Some(BulkStores | Barrier | Products | TensorCore))
    }
}

/// What a unit's instruction does to the order of accesses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Ordering {
    #[default]
    None,
    Fence(Scope),
    ProxyFence,
    Commit(Completion),
    /// For all but so many groups.
    Await(Completion, usize),
    AwaitAll(Completion),
    /// At a barrier in memory, once all such work is over.
    ArriveAfter(Completion),
    ClusterArrive,
    ClusterWait,
}

impl Ordering {
    pub fn of(instruction: &Instruction) -> Self {
        let has = |modifier| instruction.has(modifier);
        let queue = match instruction.opcode() {
            Opcode::Fence | Opcode::Membar if has(Modifier::Async) => return Self::ProxyFence,
            Opcode::Fence | Opcode::Membar if instruction.mnemonic.spelling(0) == "proxy" => return Self::None,
            Opcode::Fence | Opcode::Membar => return Self::Fence(Scope::of(instruction)),
            Opcode::Barrier => return if has(Modifier::Wait) { Self::ClusterWait } else { Self::ClusterArrive },
            Opcode::Cp if has(Modifier::Bulk) => Completion::BulkStores,
            Opcode::Cp => Completion::Copies,
            Opcode::Wgmma => Completion::Products,
            Opcode::Tcgen05 if has(Modifier::Commit) => return Self::ArriveAfter(Completion::TensorCore),
            Opcode::Tcgen05 if has(Modifier::WaitLd) => return Self::AwaitAll(Completion::TensorLoads),
            Opcode::Tcgen05 if has(Modifier::WaitSt) => return Self::AwaitAll(Completion::TensorStores),
            _ => return Self::None,
        };
        match instruction.operands[..] {
            [] if has(Modifier::CommitGroup) => Self::Commit(queue),
            [] if has(Modifier::WaitAll) => Self::AwaitAll(queue),
            [Operand::Integer(pending)] if has(Modifier::WaitGroup) => Self::Await(queue, pending as usize),
            _ if has(Modifier::Mbarrier) && has(Modifier::Arrive) => Self::ArriveAfter(queue),
            _ => Self::None,
        }
    }
}

fn completion(instruction: &Instruction) -> Option<Completion> {
    Some(match instruction.opcode() {
        Opcode::Wgmma => Completion::Products,
        Opcode::Cp if instruction.has(Modifier::Bulk) && instruction.space() == Some(Space::Global) => {
            Completion::BulkStores
        }
        Opcode::Cp if !instruction.has(Modifier::Bulk) => Completion::Copies,
        Opcode::Tcgen05 if instruction.has(Modifier::Ld) => Completion::TensorLoads,
        Opcode::Tcgen05 if instruction.has(Modifier::St) => Completion::TensorStores,
        Opcode::Tcgen05 if !instruction.has_any(&[Modifier::Alloc, Modifier::Commit]) => Completion::TensorCore,
        _ if instruction.has(Modifier::Async) => Completion::Barrier,
        _ => return None,
    })
}

pub struct Code {
    pub(crate) sites: Vec<Site>,
    /// The numbers of the ends that are sources of a choice.
    pub(crate) choices: HashMap<(Origin, usize), u32>,
    pub(crate) shared_arrays: Vec<Array>,
    /// Whether any thread can learn of another's accesses through a flag or an atomic.
    pub(crate) publishes: bool,
    pub(crate) has_narrow_fences: bool,
    pub(crate) has_asynchronous_work: bool,
    pub(crate) uses_async_proxy: bool,
    /// Whether it has barriers or collectives, which threads could go past.
    pub(crate) converges: bool,
    /// Whether its warps seem to have jobs of their own, so that they may meet at different instructions.
    pub(crate) is_specialised: bool,
    /// Whether a thread reads what others may be writing to global memory meanwhile.
    pub signals: bool,
    /// Whether it has accesses that the watcher is not told of.
    pub reads_unseen: bool,
    pub writes_unseen: bool,
}

pub(crate) fn instruction_at(module: &Module, origin: Origin) -> Option<&Instruction> {
    module.functions[origin.function.index()].instructions.get(origin.instruction as usize)
}

impl Code {
    /// The program is a watched one.
    pub fn new(module: &Module, program: &Program, mut arrays: Arrays) -> Self {
        let functions = program.functions();
        let flows: HashMap<FunctionId, Flow> = functions.iter().map(|&id| (id, Flow::new(module, id))).collect();
        let instructions = || functions.iter().flat_map(|id| &module.functions[id.index()].instructions);
        let with_instructions =
            || program.accesses.iter().map(|access| (access, instruction_at(module, access.origin)));
        // Before PTX had a memory model, code polled with loads that pass L1 by.
        let polls_past_l1 = with_instructions().any(|(access, instruction)| {
            instruction.is_some_and(passes_l1_by) && flows[&access.origin.function].decides_a_branch(access.origin)
        });
        let fences = instructions()
            .filter_map(|it| if let Ordering::Fence(scope) = Ordering::of(it) { Some(scope) } else { None });
        let (mut fences, mut places) = (fences.collect::<Vec<Scope>>(), HashMap::new());
        let sites = with_instructions().map(|(access, instruction)| {
            let line = instruction.and_then(|it| it.location).map(|id| &module.locations[id.index()]);
            let key =
                (line.map(|it| (it.file, it.line, it.inlined_at)), access.operation, access.ordered, access.caching);
            let next = places.len() as u32;
            let mut site = plain_site(access, *places.entry(key).or_insert(next));
            site.array = arrays.addressed_by.get(&access.origin).cloned();
            instruction.inspect(|it| refine(&mut site, it, &flows[&access.origin.function], polls_past_l1));
            site.orders_nothing = fences.is_empty()
                && instruction.is_some_and(|it| it.opcode() == Opcode::Ld && it.has(Modifier::Relaxed));
            site
        });
        let (mut sites, mut choices) = (sites.collect::<Vec<Site>>(), HashMap::new());
        let may_race = |(access, _): &(&Access, _)| matches!(access.space, None | Some(Space::Global | Space::Shared));
        let loads = program.accesses.iter().zip(&mut sites).filter(may_race).map(|(_, site)| site);
        for site in loads.filter(|site| instruction_at(module, site.origin).is_some()) {
            for choice in flows[&site.origin.function].choices_after(site.origin) {
                let next = (program.accesses.len() + choices.len()) as u32;
                site.choices.push((choice.0, *choices.entry(choice).or_insert(next)));
            }
        }
        fences.extend(sites.iter().filter(|site| site.releases).filter_map(|site| site.scope));
        let may_be_global = |access: &Access| matches!(access.space, None | Some(Space::Global));
        let has_opcode = |opcodes: &[Opcode]| instructions().any(|it| opcodes.contains(&it.opcode()));
        let names_barrier = |it: &Instruction| {
            matches!(it.opcode(), Opcode::Bar | Opcode::Barrier)
                && !it.has_any(&[Modifier::Warp, Modifier::Red, Modifier::Cluster])
                && it.operands != [Operand::Integer(0)]
        };
        Self {
            shared_arrays: std::mem::take(&mut arrays.shared),
            publishes: !fences.is_empty() && sites.iter().any(|site| site.acquires),
            has_narrow_fences: fences.contains(&Scope::Block),
            has_asynchronous_work: sites.iter().any(|site| site.completion.is_some()),
            uses_async_proxy: sites.iter().any(Site::needs_proxy_fence),
            converges: has_opcode(&[
                Opcode::Bar,
                Opcode::Barrier,
                Opcode::Shfl,
                Opcode::Vote,
                Opcode::Match,
                Opcode::Redux,
            ]),
            is_specialised: has_opcode(&[Opcode::Setmaxnreg, Opcode::Wgmma, Opcode::Mbarrier])
                || instructions().any(names_barrier),
            signals: sites.iter().zip(&program.accesses).any(|(site, access)| site.acquires && may_be_global(access)),
            reads_unseen: program.accesses.iter().any(|it| matches!(it.caching, Caching::Texture | Caching::Surface)),
            writes_unseen: has_opcode(&[Opcode::Sust, Opcode::Sured, Opcode::Tensormap]),
            sites,
            choices,
        }
    }

    /// The variable that an access is meant for, where that is known.
    pub fn array_of(&self, access: usize) -> Option<&Array> {
        self.sites[access].array.as_ref()
    }

    pub(crate) fn shared_array_at(&self, offset: u64) -> Option<&Array> {
        self.shared_arrays.iter().find(|array| array.bytes.contains(&offset))
    }
}

fn passes_l1_by(instruction: &Instruction) -> bool {
    matches!(instruction.opcode(), Opcode::Ld | Opcode::St)
        && instruction.has_any(&[Modifier::Cg, Modifier::Cv, Modifier::Wt])
}

fn plain_site(access: &Access, place: u32) -> Site {
    Site {
        origin: access.origin,
        place,
        operation: access.operation,
        width: access.width,
        scope: None,
        releases: false,
        acquires: false,
        orders_nothing: false,
        completion: None,
        is_volatile: false,
        is_volatile_data: false,
        update: None,
        saves: None,
        choices: vec![],
        uses: OnceLock::new(),
        array: None,
    }
}

fn refine(site: &mut Site, instruction: &Instruction, flow: &Flow, polls_past_l1: bool) {
    use Modifier::{
        AcqRel, Acquire, Add, And, Cas, Dec, Exch, Inc, Max, Min, Mmio, Or, Relaxed, Release, Volatile, Xor,
    };
    let (opcode, origin) = (instruction.opcode(), site.origin);
    let is_atomic = matches!(opcode, Opcode::Atom | Opcode::Red) || instruction.has(Modifier::Reduce);
    let is_strong = is_atomic
        || matches!(opcode, Opcode::Ld | Opcode::St)
            && instruction.has_any(&[Volatile, Relaxed, Acquire, Release, Mmio])
        || polls_past_l1 && passes_l1_by(instruction);
    site.completion = completion(instruction);
    site.is_volatile = instruction.has(Volatile);
    site.is_volatile_data = site.is_volatile && opcode == Opcode::Ld && !flow.decides_a_branch(origin);
    // `volatile` does not make `+=` atomic.
    if is_strong && !(site.is_volatile_data && flow.is_stored_back(origin)) {
        site.scope = Some(Scope::of(instruction));
        site.releases = instruction.has_any(&[Release, AcqRel]) && site.completion.is_none();
        site.acquires = matches!(site.operation, Operation::Load | Operation::Atomic);
        let updates = [Add, Inc, Dec, Min, Max, And, Or, Xor, Exch, Cas];
        site.update = updates.into_iter().find(|&update| is_atomic && instruction.has(update));
        return;
    }
    let is_atom = |other: &Instruction, updates: &[Modifier]| {
        matches!(other.opcode(), Opcode::Atom | Opcode::Red) && other.has_any(updates)
    };
    let mut aliases = flow.with_address_of(origin);
    match opcode {
        Opcode::Ld => {
            let mut later = aliases.filter(|(other, _)| other.instruction > origin.instruction);
            // A look that only saves an atomic which would change nothing, or whose own result is tested again.
            let is_saved = |(at, other): (Origin, &Instruction)| {
                is_atom(other, &[Min, Max, And, Or, Exch])
                    || other.opcode() == Opcode::Atom && flow.decides_a_branch(origin) && flow.is_tested(at)
            };
            site.scope = later.any(is_saved).then_some(Scope::Gpu);
            site.saves = flow.store_saved_by(origin);
        }
        // A lock that is opened with a plain store.
        Opcode::St if flow.follows_a_fence(origin) && aliases.any(|(_, other)| is_atom(other, &[Cas, Exch])) => {
            site.scope = Some(Scope::Gpu);
        }
        _ => {}
    }
}
