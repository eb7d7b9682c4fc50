//! Blackwell's tensor memory. A column of 16 lanes is shadowed as one byte.

use warpgrind_exec::{Target, TensorCells};

use super::Turn;
use crate::found::Location;
use crate::shadow::{Accessor, Class, LINE, Piece, Record};

const COLUMNS: u64 = 512;
const LANES_TOGETHER: u64 = 16;
const ROWS: u64 = 128 / LANES_TOGETHER;

impl Turn<'_> {
    pub fn touch_tensor_memory(&mut self, access: u32, cells: &TensorCells) {
        self.touch_cells(self.rank, access, cells);
        if cells.in_pair {
            self.touch_cells(self.rank ^ 1, access, cells);
        }
    }

    fn touch_cells(&mut self, rank: usize, access: u32, cells: &TensorCells) {
        let (code, lane) = (&*self.check.code, self.unit.map_or(0, |unit| warpgrind_lanes::first_lane(unit.mask)));
        let site = &code.sites[access as usize];
        let record = self.record(access, Class::new(site.writes(), false));
        let (block, lines) = (&self.cluster.orders[self.rank], &mut self.cluster.tensor[rank]);
        let accessor =
            Accessor { code, grid: &self.check.grid, block, warp: self.warp, site, values: None, in_shared: false };
        lines.resize_with((ROWS * COLUMNS / LINE) as usize, Default::default);
        let mut conflicts = vec![];
        for row in (0..ROWS).filter(|row| (cells.lanes >> (row * LANES_TOGETHER)) as u16 != 0) {
            for columns in [&cells.columns, &cells.more_columns].into_iter().filter(|columns| !columns.is_empty()) {
                let [start, end] =
                    [columns.start, columns.end].map(|column| row * COLUMNS + u64::from(column).min(COLUMNS));
                Piece::split_range(start..end, lane, |line, piece| {
                    accessor.touch(&mut lines[line as usize], line, Record { piece, ..record }, &mut conflicts);
                });
            }
        }
        if let Some(conflict) = conflicts.first() {
            let column = (conflict.line * LINE + u64::from(conflict.byte)) % COLUMNS;
            let location = Location { is_column: true, array: None, ..self.locate(access, Target::Shared, column) };
            self.report_conflict(conflict, location);
        }
    }
}
