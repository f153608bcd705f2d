//! The calls into libpam, which is loaded here and now so that the binary starts on hosts that lack it.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr;

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};
use nix::libc;

use super::Question;
use crate::Refusal;
use crate::support::{cause, unavailable, wrong};

// From Linux-PAM's <security/_pam_types.h>.
const SUCCESS: c_int = 0;
const BUF_ERR: c_int = 5;
const CONV_ERR: c_int = 19;
/// A module that is missing or broken, or that could not reach its server.
const FAULTS: [c_int; 8] = [1, 2, 3, 4, BUF_ERR, 9, 26, 28];
const ITEM_USER: c_int = 2;
const PROMPT_ECHO_OFF: c_int = 1;
const PROMPT_ECHO_ON: c_int = 2;
const MAX_NUM_MSG: usize = 32;
const SILENT: c_int = 0x8000;
/// Without it, `nullok` lets an account that has no password in with any.
const DISALLOW_NULL_AUTHTOK: c_int = 1;

type Handle = *mut c_void;
type Step = unsafe extern "C" fn(Handle, c_int) -> c_int;

#[repr(C)]
struct Message {
    style: c_int,
    text: *const c_char,
}

#[repr(C)]
struct Response {
    text: *mut c_char,
    code: c_int,
}

#[repr(C)]
struct Conversation {
    converse: unsafe extern "C" fn(c_int, *const *const Message, *mut *mut Response, *const Replies) -> c_int,
    replies: *const Replies,
}

struct Replies {
    name: CString,
    password: CString,
}

struct Functions {
    start: unsafe extern "C" fn(*const c_char, *const c_char, *const Conversation, *mut Handle) -> c_int,
    authenticate: Step,
    acct_mgmt: Step,
    end: Step,
    get_item: unsafe extern "C" fn(Handle, c_int, *mut *const c_char) -> c_int,
    strerror: unsafe extern "C" fn(Handle, c_int) -> *const c_char,
}

/// Checks the password and then the account, and gives the name that PAM ended up with.
pub fn authenticate(question: &Question) -> Result<String, Refusal> {
    let pam = Functions::load().map_err(|why| unavailable(format_args!("cannot load libpam: {}", cause(&why))))?;
    let text = |text: &str| CString::new(text).map_err(|_| wrong("there is a NUL in the name or the password"));
    let (service, replies) =
        (text(&question.service)?, Replies { name: text(&question.name)?, password: text(&question.password)? });
    let (conversation, mut handle) = (Conversation { converse, replies: &raw const replies }, ptr::null_mut());
    // SAFETY: the texts and the conversation outlive the handle, which is used only between a start that succeeded
    // and its end.
    unsafe {
        let started = (pam.start)(service.as_ptr(), replies.name.as_ptr(), &raw const conversation, &raw mut handle);
        if started != SUCCESS {
            return Err(unavailable(format_args!("PAM cannot start the service {} ({started})", question.service)));
        }
        let outcome = pam.steps(handle);
        (pam.end)(handle, outcome.as_ref().err().map_or(SUCCESS, |(code, _)| *code));
        outcome.map_err(|(code, why)| if FAULTS.contains(&code) { unavailable(why) } else { wrong(why) })
    }
}

impl Functions {
    fn load() -> Result<Self, libloading::Error> {
        // SAFETY: this is the system's libpam, and the types are those of its header. It is never unloaded. Its
        // symbols are global, for modules that do not link to it themselves.
        unsafe {
            let library = Box::leak(Box::new(Library::open(Some("libpam.so.0"), RTLD_NOW | RTLD_GLOBAL)?));
            Ok(Self {
                start: *library.get(b"pam_start\0")?,
                authenticate: *library.get(b"pam_authenticate\0")?,
                acct_mgmt: *library.get(b"pam_acct_mgmt\0")?,
                end: *library.get(b"pam_end\0")?,
                get_item: *library.get(b"pam_get_item\0")?,
                strerror: *library.get(b"pam_strerror\0")?,
            })
        }
    }

    /// # Safety
    /// The handle must have been started and not ended.
    unsafe fn steps(&self, handle: Handle) -> Result<String, (c_int, String)> {
        // SAFETY: the handle is live, and the texts that PAM gives are copied before it is used again.
        unsafe {
            let copy =
                |text: *const c_char| (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned());
            for (step, what) in [(self.authenticate, "password"), (self.acct_mgmt, "account")] {
                let code = step(handle, SILENT | DISALLOW_NULL_AUTHTOK);
                if code != SUCCESS {
                    let why = copy((self.strerror)(handle, code)).unwrap_or_default();
                    return Err((code, format!("PAM refused the {what}: {why}")));
                }
            }
            let mut name = ptr::null();
            let code = (self.get_item)(handle, ITEM_USER, &raw mut name);
            copy(name).filter(|_| code == SUCCESS).ok_or_else(|| (CONV_ERR, "PAM named no user".into()))
        }
    }
}

/// Answers a hidden prompt with the password, and a visible one with the name.
unsafe extern "C" fn converse(
    count: c_int,
    messages: *const *const Message,
    out: *mut *mut Response,
    replies: *const Replies,
) -> c_int {
    let count = usize::try_from(count).unwrap_or(0);
    if !(1..=MAX_NUM_MSG).contains(&count) || messages.is_null() || out.is_null() {
        return CONV_ERR;
    }
    // SAFETY: PAM passes `count` pointers to messages, and `replies` as it was given. It frees the responses and their
    // texts with free(3), so they come from the C allocator.
    unsafe {
        let responses = libc::calloc(count, size_of::<Response>()).cast::<Response>();
        if responses.is_null() {
            return BUF_ERR;
        }
        for index in 0..count {
            let reply = match (*messages.add(index)).as_ref().map(|message| message.style) {
                Some(PROMPT_ECHO_OFF) => &(*replies).password,
                Some(PROMPT_ECHO_ON) => &(*replies).name,
                _ => continue,
            };
            (*responses.add(index)).text = libc::strdup(reply.as_ptr());
        }
        *out = responses;
    }
    SUCCESS
}
