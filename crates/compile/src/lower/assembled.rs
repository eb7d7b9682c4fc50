//! Accesses that the assembler adds. They are counted like any other, but move no data.

use warpgrind_ptx::{Modifier, Opcode, Space, Type};

use super::Lowering;
use crate::stack::StackAccess;
use crate::{Access, Caching, Eviction, Kind, Memory, Operation, Transfer, Value, Varying};

impl Lowering<'_> {
    pub(super) fn stack_access(&mut self, stack: StackAccess) {
        let StackAccess { is_store, bytes, offset, bytes_per_call, waits, is_last_use } = stack;
        let base = if bytes_per_call == 0 {
            self.literal(0, true)
        } else {
            let depth = self.read(Varying::CallDepth, false);
            let [one, bytes] = [1, bytes_per_call].map(|number| self.literal(number.into(), false));
            let depth = self.derive(Opcode::Max, [Type::U32], &[depth, one]);
            let calls = self.derive(Opcode::Sub, [Type::U32], &[depth, one]);
            self.derive(Opcode::Mul, [Modifier::Wide, Type::U32.into()], &[calls, bytes])
        };
        let (operation, transfer) =
            if is_store { (Operation::Store, Transfer::Store) } else { (Operation::Load, Transfer::Load) };
        let eviction = if is_last_use { Eviction::First } else { Eviction::Normal };
        let access = Access { eviction, ..self.added_access(operation, Space::Local, bytes) };
        let memory = Memory { access, transfer, element: 4, offset: offset.into(), guard: None, pattern: None };
        self.push(Kind::Memory(Box::new(memory)), vec![], vec![base], 1);
        if waits {
            self.push(Kind::Wait, vec![], vec![], 0);
        }
    }

    /// The load with which each try of a compare-and-swap loop begins.
    pub(super) fn load_before_swap(&mut self, base: Value, offset: u64, width: u32) {
        let access = self.added_access(Operation::Load, Space::Shared, width);
        let guard = self.guard.map(|guard| guard.negated);
        let memory = Memory { access, transfer: Transfer::Load, element: width, offset, guard, pattern: None };
        let sources = [base].into_iter().chain(self.guard.map(|guard| Value(guard.predicate.0))).collect();
        self.push(Kind::Memory(Box::new(memory)), vec![], sources, 3);
    }

    /// A weak access that is put down to the instruction at hand.
    pub fn added_access(&self, operation: Operation, space: Space, width: u32) -> Access {
        let (origin, space, caching) = (self.origin, Some(space), Caching::Default);
        Access {
            origin,
            operation,
            space,
            width,
            caching,
            eviction: Eviction::Normal,
            l2: Default::default(),
            ordered: false,
            change: self.change,
            is_remote: false,
            based_on: vec![],
        }
    }
}
