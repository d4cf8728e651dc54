//! The operations that are open, each under a number. Only the numbers move from calls to requests.

use std::ops::{Index, IndexMut};

use crate::scan::ops::{Action, Op};

pub(super) struct Posted {
    /// A send, receive or collective. Anything else only keeps the turn of its request.
    pub op: Op,
    pub order: u64,
    /// The same for all operations of one request.
    pub request_order: u64,
}

impl Posted {
    #[inline(always)]
    pub fn is_receive(&self) -> bool {
        matches!(self.op.action, Action::Receive { .. })
    }
}

#[derive(Default)]
pub(super) struct Operations {
    slots: Vec<Posted>,
    free: Vec<u32>,
}

impl Operations {
    #[inline(always)]
    pub fn add(&mut self, op: &Op, order: u64) -> u32 {
        let Some(number) = self.free.pop() else {
            self.slots.push(Posted { op: *op, order, request_order: 0 });
            return self.slots.len() as u32 - 1;
        };
        let posted = &mut self[number];
        posted.op = *op;
        posted.order = order;
        number
    }

    /// The operation can be read until the next is added.
    #[inline(always)]
    pub fn remove(&mut self, number: u32) -> &Posted {
        self.free.push(number);
        &self[number]
    }
}

impl Index<u32> for Operations {
    type Output = Posted;

    #[inline(always)]
    fn index(&self, number: u32) -> &Posted {
        &self.slots[number as usize]
    }
}

impl IndexMut<u32> for Operations {
    #[inline(always)]
    fn index_mut(&mut self, number: u32) -> &mut Posted {
        &mut self.slots[number as usize]
    }
}
