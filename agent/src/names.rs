//! Where a static binary looks up users, groups and hosts.

/// A static glibc would load the host's NSS modules, which are built for another glibc and can crash it.
#[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
#[allow(unsafe_code)]
pub fn use_what_is_built_in() {
    use std::ffi::{c_char, c_int};
    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
    }
    let from_files = [c"passwd", c"group", c"initgroups", c"shadow", c"services"].map(|it| (it, c"files"));
    for (database, services) in from_files.into_iter().chain([(c"hosts", c"files dns")]) {
        // SAFETY: both are C strings that last for ever, and no other thread exists to look a name up meanwhile.
        unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
    }
}

#[cfg(not(all(target_env = "gnu", target_feature = "crt-static")))]
pub fn use_what_is_built_in() {}
