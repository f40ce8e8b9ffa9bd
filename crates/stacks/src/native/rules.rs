//! Finds out, from a module's `.eh_frame`, how to get from an instruction to its function's caller.
//!
//! Only the few bytes about that function are read. A copy of the whole section would take tens of megabytes for
//! PyTorch, and a mapping of its file would crash the job when that file is overwritten.

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameOffset, EndianSlice, NativeEndian, Operation, OperationIter, Register,
    RegisterRule, UnwindContext, UnwindExpression, UnwindSection, Vendor, X86_64,
};
use perfmpi_arch::STACK_REGISTERS;
use perfmpi_runtime::checked_read::Memory;

use crate::modules::elf::Image;

const MAX_ENTRY_BYTES: u32 = 64 << 10;

/// Version 1, with the encodings that every linker uses.
const INDEX_HEADER: [u8; 4] = [1, 0x1b, 0x03, 0x3b];

type Bytes<'a> = EndianSlice<'a, NativeEndian>;

#[derive(Clone, Copy)]
pub enum Base {
    StackPointer,
    FramePointer,
}

/// A register and an offset.
#[derive(Clone, Copy)]
pub struct Address {
    pub base: Base,
    pub offset: i32,
    /// Whether the value that is meant is stored there, as in a function that aligns its stack.
    pub is_indirect: bool,
}

/// Where the caller's value of a register is.
#[derive(Clone, Copy)]
pub enum Saved {
    Unchanged,
    /// So far from the caller's stack pointer.
    InFrame(i32),
    At(Address),
    Lost,
}

#[derive(Clone, Copy)]
pub struct Rule {
    /// Where the function starts, in the module's own addresses.
    pub function: u64,
    /// DWARF's canonical frame address. `None` if it needs more than the two registers.
    pub caller_stack: Option<Address>,
    pub return_address: Saved,
    pub frame_pointer: Saved,
}

pub fn find(memory: &Memory, image: &Image, address: u64) -> Option<Rule> {
    let description_at = search_index(memory, image.frame_index?, address)?;
    let description = read_entry(memory, description_at)?;
    let distance = u32::from_ne_bytes(*description.get(4..)?.first_chunk()?);
    let common = read_entry(memory, (description_at + 4).checked_sub(distance.into())?)?;

    // The two entries make a section of their own, in which the second keeps its address.
    let mut bytes = [&common[..], &description].concat();
    bytes[common.len() + 4..][..4].copy_from_slice(&(common.len() as u32 + 4).to_ne_bytes());
    let mut section = EhFrame::new(&bytes, NativeEndian);
    if cfg!(target_arch = "aarch64") {
        section.set_vendor(Vendor::AArch64);
    }
    let bases = BaseAddresses::default().set_eh_frame(description_at.checked_sub(common.len() as u64)?);
    let entry = section.fde_from_offset(&bases, EhFrameOffset(common.len()), EhFrame::cie_from_offset).ok()?;
    let mut context = UnwindContext::new();
    let row = entry.unwind_info_for_address(&section, &bases, &mut context, address).ok()?;

    let evaluate = |expression: &UnwindExpression<usize>| {
        address_in(expression.get(&section).ok()?.operations(entry.cie().encoding()), address)
    };
    let saved = |register| match row.register(register) {
        None | Some(RegisterRule::SameValue) => Saved::Unchanged,
        Some(RegisterRule::Offset(offset)) => Saved::InFrame(offset as i32),
        Some(RegisterRule::Expression(expression)) => evaluate(&expression).map_or(Saved::Lost, Saved::At),
        Some(_) => Saved::Lost,
    };
    Some(Rule {
        function: entry.initial_address().wrapping_sub(image.bias),
        caller_stack: match row.cfa() {
            &CfaRule::RegisterAndOffset { register, offset } => relative_to(register, offset),
            CfaRule::Expression(expression) => evaluate(expression),
        },
        return_address: saved(entry.cie().return_address_register()),
        frame_pointer: saved(Register(STACK_REGISTERS.frame_pointer)),
    })
}

/// The address of the description of the last function that starts at or before `address`.
fn search_index(memory: &Memory, index: u64, address: u64) -> Option<u64> {
    let head = memory.block(index, 12).filter(|head| head.int(0).to_ne_bytes() == INDEX_HEADER)?;
    let entry = |at: u64| {
        let pair = memory.block(index + 12 + 8 * at, 8)?;
        Some([0, 4].map(|at| index.wrapping_add_signed(pair.int(at).into())))
    };
    let (mut low, mut high) = (0, u64::from(head.int(8) as u32));
    let mut found = None;
    while low < high {
        let middle = low.midpoint(high);
        let [start, description] = entry(middle)?;
        if start <= address {
            found = Some(description);
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    found
}

/// With the length that it begins with.
fn read_entry(memory: &Memory, address: u64) -> Option<Vec<u8>> {
    let length = Some(memory.block(address, 4)?.int(0) as u32).filter(|&length| length <= MAX_ENTRY_BYTES)?;
    memory.bytes(address, 4 + length as usize)
}

fn relative_to(register: Register, offset: i64) -> Option<Address> {
    let base = match register.0 {
        number if number == STACK_REGISTERS.stack_pointer => Base::StackPointer,
        number if number == STACK_REGISTERS.frame_pointer => Base::FramePointer,
        _ => return None,
    };
    Some(Address { base, offset: offset.try_into().ok()?, is_indirect: false })
}

/// Only what compilers write for a stack that they align, and linkers for the stubs that call other libraries.
/// The one register that the result is relative to counts as 0.
fn address_in(mut operations: OperationIter<Bytes>, program_counter: u64) -> Option<Address> {
    let Operation::RegisterOffset { register, offset, .. } = operations.next().ok()?? else { return None };
    let address = relative_to(register, offset)?;
    let mut values: Vec<u64> = Vec::new();
    let mut added = 0;
    while let Some(operation) = operations.next().ok()? {
        let value = match operation {
            Operation::Deref { .. } if values.is_empty() && added == 0 => {
                return operations.next().ok()?.is_none().then_some(Address { is_indirect: true, ..address });
            }
            Operation::RegisterOffset { register: X86_64::RA, offset: 0, .. } => program_counter,
            Operation::UnsignedConstant { value } => value,
            Operation::And => values.pop()? & values.pop()?,
            Operation::Ge => u64::from(values.pop()? <= values.pop()?),
            Operation::Shl => 1_u64.checked_shl(values.pop()? as u32)?.wrapping_mul(values.pop()?),
            Operation::Plus if values.len() == 1 => {
                added = i32::try_from(values.pop()?).ok()?;
                continue;
            }
            _ => return None,
        };
        values.push(value);
    }
    values.is_empty().then_some(Address { offset: address.offset.checked_add(added)?, ..address })
}
