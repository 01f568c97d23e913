//! An XDP program that passes every packet on to the kernel's stack. A driver sends with zero copy
//! only while it has a program, although this one does nothing.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use super::explained;
use super::interface::Interface;

// These are from `linux/bpf.h` and `linux/if_link.h`.
const BPF_PROG_LOAD: u32 = 5;
const BPF_LINK_CREATE: u32 = 28;
const BPF_PROG_TYPE_XDP: u32 = 6;
const BPF_XDP: u32 = 37;
const XDP_FLAGS_DRV_MODE: u32 = 4;
const XDP_PASS: i32 = 2;
const SET_R0: u8 = 0xb7;
const EXIT: u8 = 0x95;

#[repr(C)]
struct Instruction {
    code: u8,
    registers_and_offset: [u8; 3],
    value: i32,
}

#[repr(C)]
struct ProgramLoad {
    kind: u32,
    instruction_count: u32,
    instructions: u64,
    license: u64,
}

pub struct PassProgram(OwnedFd);

impl PassProgram {
    /// This takes `CAP_BPF` and `CAP_NET_ADMIN`, and touches no interface.
    pub fn load() -> io::Result<Self> {
        let code = [(SET_R0, XDP_PASS), (EXIT, 0)].map(|(code, value)| Instruction {
            code,
            registers_and_offset: [0; 3],
            value,
        });
        let load = ProgramLoad {
            kind: BPF_PROG_TYPE_XDP,
            instruction_count: code.len() as u32,
            instructions: code.as_ptr().expose_provenance() as u64,
            license: c"MIT".as_ptr().expose_provenance() as u64,
        };
        bpf(BPF_PROG_LOAD, &load).map(Self)
    }

    /// Returns what keeps the program attached, or `None` if the driver has another, which does
    /// just as well.
    pub fn attach(self, interface: &Interface) -> io::Result<Option<OwnedFd>> {
        let link = [self.0.as_raw_fd() as u32, interface.index, BPF_XDP, XDP_FLAGS_DRV_MODE];
        match bpf(BPF_LINK_CREATE, &link) {
            Err(error) if error.raw_os_error() == Some(libc::EBUSY) => Ok(None),
            outcome => outcome.map(Some).map_err(|error| {
                let name = &interface.name;
                explained(
                    error,
                    format!("{name} takes no XDP program; without CAP_BPF it needs none"),
                )
            }),
        }
    }
}

/// Runs one of the two commands above, with the leading fields of its attributes.
fn bpf<T>(command: u32, attributes: &T) -> io::Result<OwnedFd> {
    // SAFETY: for these commands the kernel only reads `attributes`, and what they point to.
    let fd = unsafe { libc::syscall(libc::SYS_bpf, command, attributes, size_of::<T>()) };
    if fd < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: both commands return a new descriptor.
    Ok(unsafe { OwnedFd::from_raw_fd(fd as i32) })
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use rustix::thread::{UnshareFlags, unshare_unsafe};

    use super::*;
    use crate::runtime::xdp::netlink::Netlink;

    /// No veth has zero copy, so the tests of a whole server never come here.
    #[test]
    #[ignore = "it needs root and iproute2"]
    fn a_driver_has_the_program_until_its_attachment_is_dropped() {
        // SAFETY: this thread gets a network of its own, and still shares its descriptors.
        unsafe { unshare_unsafe(UnshareFlags::NEWNET) }.unwrap();
        let ip = |words: &str| Command::new("ip").args(words.split(' ')).output().unwrap().stdout;
        ip("link add near type veth peer far");
        ip("address add 198.18.0.1/24 dev near");
        let near = Interface::for_address(&mut Netlink::open().unwrap(), [198, 18, 0, 1].into());
        let attach = || PassProgram::load().unwrap().attach(near.as_ref().unwrap()).unwrap();
        let has_program = || String::from_utf8_lossy(&ip("link show near")).contains(" xdp ");

        let attachment = attach().unwrap();
        assert!(attach().is_none() && has_program());
        drop(attachment);
        assert!(!has_program());
    }
}
