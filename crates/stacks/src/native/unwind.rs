//! Walks from a thread's registers to its callers. It never guesses: where the tables end, the stack does.

use perfmpi_arch::STACK_REGISTERS;
use perfmpi_runtime::checked_read::Memory;
use rustc_hash::FxHashMap;

use super::rules::{self, Address, Base, Rule, Saved};
use crate::modules::{Module, Role};

const MAX_DEPTH: usize = 64;

/// Just below a size at which the table would double.
const MAX_RULES: usize = 1750;

#[derive(Clone, Copy)]
pub struct Registers {
    pub program_counter: u64,
    pub stack_pointer: u64,
    /// The kernel gives neither of these for a thread that is blocked.
    pub frame_pointer: Option<u64>,
    pub link: Option<u64>,
}

#[derive(Clone, Copy)]
pub struct Frame {
    pub module: Module,
    /// Inside the instruction that runs or calls, in the module's own addresses, like the next.
    pub offset: u64,
    pub function: Option<u64>,
}

/// Where a walk reads from.
pub struct Walk<'a> {
    pub memory: &'a Memory,
    pub word_on_stack: &'a dyn Fn(u64) -> Option<u64>,
    pub module_at: &'a mut dyn FnMut(u64) -> Option<Module>,
    pub ends_at_interpreter: bool,
}

#[derive(Default)]
pub struct Unwinder {
    /// A cache, by module and offset.
    rules: FxHashMap<(u32, u64), Option<Rule>>,
}

impl Unwinder {
    /// Innermost first. `None` if not even that frame is known.
    pub fn unwind(&mut self, walk: Walk, mut registers: Registers) -> Option<Vec<Frame>> {
        let mut frames = Vec::new();
        while frames.len() < MAX_DEPTH {
            // A return address may already belong to the next line or function.
            let address = registers.program_counter.wrapping_sub(u64::from(!frames.is_empty()));
            let Some(module) = (walk.module_at)(address) else { break };
            if walk.ends_at_interpreter && module.role == Role::Interpreter {
                return Some(frames);
            }
            let offset = address.wrapping_sub(module.image.bias);
            let rule = self.rule(walk.memory, &module, offset);
            frames.push(Frame { module, offset, function: rule.map(|rule| rule.function) });
            let Some(caller) = rule.and_then(|rule| step(&rule, &registers, walk.word_on_stack)) else { break };
            registers = caller;
        }
        Some(frames).filter(|frames| !frames.is_empty())
    }

    fn rule(&mut self, memory: &Memory, module: &Module, offset: u64) -> Option<Rule> {
        if self.rules.len() == MAX_RULES {
            self.rules.clear();
        }
        let find = || rules::find(memory, &module.image, offset.wrapping_add(module.image.bias));
        *self.rules.entry((module.id, offset)).or_insert_with(find)
    }
}

fn step(rule: &Rule, registers: &Registers, word_on_stack: &dyn Fn(u64) -> Option<u64>) -> Option<Registers> {
    let resolve = |Address { base, offset, is_indirect }| {
        let base = match base {
            Base::StackPointer => registers.stack_pointer,
            Base::FramePointer => registers.frame_pointer?,
        };
        let address = base.wrapping_add_signed(offset.into());
        if is_indirect { word_on_stack(address) } else { Some(address) }
    };
    let stack_pointer = resolve(rule.caller_stack?).filter(|&callers| callers >= registers.stack_pointer)?;
    let restore = |saved, unchanged| match saved {
        Saved::Unchanged => unchanged,
        Saved::InFrame(offset) => {
            let address = stack_pointer.wrapping_add_signed(offset.into());
            // A function that is about to return has popped it already, which its tables need not say.
            if address < registers.stack_pointer { unchanged } else { word_on_stack(address) }
        }
        Saved::At(address) => word_on_stack(resolve(address)?),
        Saved::Lost => None,
    };
    Some(Registers {
        program_counter: restore(rule.return_address, registers.link)? & STACK_REGISTERS.address_mask,
        stack_pointer,
        frame_pointer: restore(rule.frame_pointer, registers.frame_pointer),
        link: None,
    })
}
