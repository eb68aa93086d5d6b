//! Runs the call that JavaScript has encoded in the argument buffer.

use crate::argument_buffer::{
    ARGUMENTS_OFFSET, CALL_OFFSET, FREE_COUNT_OFFSET, RELEASE_FLAG_OFFSET, RELEASE_QUEUE_OFFSET, split_header,
};
use crate::call_table::Handler;
use crate::calls;
use crate::session::{Handle, Session};
use crate::transfer::TypedArray;
use tenrec_core::{Error, Result};

/// Returns whether the call `index` is fallible, and its handler.
fn find_call(index: usize) -> Option<&'static (bool, Handler)> {
    #[cfg(feature = "models")]
    if let Some(index) = index.checked_sub(crate::models::FIRST_CALL_INDEX) {
        return crate::models::calls::HANDLERS.get(index);
    }
    calls::HANDLERS.get(index)
}

/// Frees the handles in the release queue of the argument buffer `buffer`, and empties that list.
pub fn drain_release_queue(session: &mut Session, buffer: &mut [f64]) -> Result<()> {
    let (header, _) = split_header(buffer)?;
    let free_count = std::mem::take(&mut header[FREE_COUNT_OFFSET]) as usize;
    let handles = header[RELEASE_QUEUE_OFFSET..].iter().take(free_count);
    if handles.fold(false, |is_due, &handle| session.free_value(handle as Handle) | is_due) {
        header[RELEASE_FLAG_OFFSET] = 1.0;
    }
    Ok(())
}

/// Returns whether the call in the argument buffer `buffer` can fail. The others need no memory once a session runs.
pub fn is_fallible_call(buffer: &[f64]) -> bool {
    buffer.get(CALL_OFFSET).and_then(|&index| find_call(index as usize)).is_none_or(|&(is_fallible, _)| is_fallible)
}

/// Runs the call in the argument buffer `buffer`, and leaves its result there. `array` is its typed array argument.
pub fn invoke(session: &mut Session, buffer: &mut [f64], array: Option<&mut dyn TypedArray>) -> Result<()> {
    drain_release_queue(session, buffer)?;
    let (header, payload) = split_header(buffer)?;
    let (_, handler) =
        find_call(header[CALL_OFFSET] as usize).ok_or_else(|| Error::Internal("unknown call index".into()))?;
    header[CALL_OFFSET] = handler(session, &header[ARGUMENTS_OFFSET..RELEASE_FLAG_OFFSET], payload, array)?;
    Ok(())
}
