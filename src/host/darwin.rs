//! Reads what the macOS kernel returns. There is no system call here, so the tests run on Linux
//! too.

use std::ffi::{CStr, OsStr, OsString, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use super::split_at_nul;

/// What a process was started with.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct StartStrings {
    pub arguments: Vec<OsString>,
    /// A NUL separates each variable from the next.
    pub environment: Vec<u8>,
}

/// `KERN_PROCARGS2` gives the number of arguments, the program's path, padding, the arguments and
/// the variables.
pub(crate) fn start_strings(buffer: &[u8]) -> Option<StartStrings> {
    let (count, rest) = buffer.split_first_chunk()?;
    let mut strings = split_at_nul(rest)
        .skip(1)
        .skip_while(|string| string.is_empty());
    let arguments = strings.by_ref().take(u32::from_ne_bytes(*count) as usize);
    let arguments = arguments
        .map(|argument| OsStr::from_bytes(argument).into())
        .collect();
    // A process that sets its title leaves NULs where its arguments were.
    let variables = strings.skip_while(|string| string.is_empty());
    // The kernel's own strings for the loader come after the next padding.
    let variables: Vec<&[u8]> = variables.take_while(|string| !string.is_empty()).collect();
    Some(StartStrings {
        arguments,
        environment: variables.join(&0),
    })
}

/// A path in a field of fixed size, which is empty if the kernel cannot name the folder.
pub(crate) fn path(field: &[c_char]) -> Option<PathBuf> {
    let bytes: Vec<u8> = field.iter().flat_map(|byte| byte.to_ne_bytes()).collect();
    let path = CStr::from_bytes_until_nul(&bytes)
        .ok()
        .filter(|path| !path.is_empty())?;
    Some(OsStr::from_bytes(path.to_bytes()).into())
}

/// A `sysctl` value that is a string.
pub(crate) fn text(value: &[u8]) -> String {
    String::from_utf8_lossy(split_at_nul(value).next().unwrap_or_default()).into()
}

/// A `sysctl` value that is an integer used as a flag.
pub(crate) fn is_set(value: &[u8]) -> bool {
    value.iter().any(|&byte| byte != 0)
}

/// The `start` of a [`super::ProcessId`], which is in microseconds since 1970.
pub(crate) fn start(seconds: u64, microseconds: u64) -> u64 {
    seconds * 1_000_000 + microseconds
}

pub(crate) fn start_time(start: u64) -> Option<SystemTime> {
    SystemTime::UNIX_EPOCH.checked_add(Duration::from_micros(start))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(count: u32, strings: &str) -> (Vec<OsString>, String) {
        let buffer = [
            &count.to_ne_bytes()[..],
            b"/Users/me/.local/bin/claude\0\0\0\0\0",
            strings.as_bytes(),
        ]
        .concat();
        let strings = start_strings(&buffer).unwrap();
        (
            strings.arguments,
            String::from_utf8(strings.environment).unwrap(),
        )
    }

    #[test]
    fn the_arguments_and_variables_are_told_from_the_path_the_padding_and_the_kernels_strings() {
        let (arguments, environment) = read(
            3,
            "claude\0--tools\0\0HOME=/Users/me\0A=\0\0\0ptr_munge=\0th_port=\0",
        );
        assert_eq!(arguments, ["claude", "--tools", ""]);
        assert_eq!(environment, "HOME=/Users/me\0A=");
    }

    #[test]
    fn a_process_that_has_set_its_title_keeps_its_variables() {
        let (arguments, environment) = read(2, "claude\0\0\0\0\0\0\0\0HOME=/Users/me\0");
        assert_eq!(arguments, ["claude", ""]);
        assert_eq!(environment, "HOME=/Users/me");
    }

    #[test]
    fn a_buffer_that_is_cut_short_gives_what_it_has() {
        assert_eq!(start_strings(&[1, 0]), None);
        assert_eq!(
            read(u32::MAX, "claude\0--res"),
            (vec!["claude".into(), "--res".into()], String::new())
        );
    }

    #[test]
    fn a_path_ends_at_its_first_nul_and_an_empty_one_is_none() {
        let read = |field: &str| {
            path(
                &field
                    .bytes()
                    .map(|byte| c_char::from_ne_bytes([byte]))
                    .collect::<Vec<_>>(),
            )
        };
        assert_eq!(
            ["/Users/é\0old\0", "\0\0", "/no/end"].map(read),
            [Some("/Users/é".into()), None, None]
        );
    }

    #[test]
    fn the_boot_id_the_shutdown_flag_and_a_start_time_are_read() {
        assert_eq!(
            text(b"5B2C1F0E-8A41-4C7D-9E35-0D6F7A1B2C3D\0"),
            "5B2C1F0E-8A41-4C7D-9E35-0D6F7A1B2C3D"
        );
        assert_eq!(
            [&1_i32.to_ne_bytes()[..], &[0; 4], &[]].map(is_set),
            [true, false, false]
        );
        assert_eq!(
            start_time(start(1_791_823_918, 250_000)),
            humantime::parse_rfc3339("2026-10-12T16:51:58.25Z").ok()
        );
    }
}
