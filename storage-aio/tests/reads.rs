//! Reads of shapes that the buffer pool never makes, under every method.

#![allow(clippy::unwrap_used)]

use std::fs;
use std::io::{self, ErrorKind, IoSliceMut, Seek, Write};
use std::sync::{Arc, mpsc};

use storage_aio::{Buffers, Destination, IoEngine, IoMethod, IoSettings, Read};
use storage_smgr::ReadFile;

/// The bytes that were filled, and how the read ended.
type Outcome = (Vec<u8>, Result<(), ErrorKind>);

/// Takes every byte in a buffer of its own.
struct Bytes(Vec<u8>, mpsc::Sender<Outcome>);

impl Destination for Bytes {
    fn buffers(&mut self) -> Buffers<'_> {
        self.0.chunks_mut(1).map(IoSliceMut::new).collect()
    }

    fn finish(self: Box<Self>, filled: usize, result: io::Result<()>) {
        let result = result.map_err(|error| error.kind());
        self.1.send((self.0[..filled].to_vec(), result)).unwrap();
    }
}

#[derive(Debug)]
struct WithoutDescriptor(fs::File);

impl ReadFile for WithoutDescriptor {
    fn read_at(&self, buffers: &mut [IoSliceMut<'_>], offset: u64) -> io::Result<usize> {
        self.0.read_at(buffers, offset)
    }
}

fn file_of(contents: &[u8]) -> fs::File {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(contents).unwrap();
    file.rewind().unwrap();
    file
}

fn prepare(file: Arc<dyn ReadFile>, offset: u64, length: usize) -> (Read, mpsc::Receiver<Outcome>) {
    let (sender, outcomes) = mpsc::channel();
    let read = Read::new(file, offset, Box::new(Bytes(vec![0; length], sender)));
    (read, outcomes)
}

#[track_caller]
fn assert_outcome(file: impl ReadFile + 'static, offset: u64, length: usize, expected: Outcome) {
    let file: Arc<dyn ReadFile> = Arc::new(file);
    for &method in IoMethod::ALL {
        let mut settings = IoSettings::default();
        settings.method = method;
        let engine = IoEngine::start(settings)
            .unwrap_or_else(|error| panic!("this test needs every I/O method: {error}"));
        let (read, outcomes) = prepare(Arc::clone(&file), offset, length);
        let mut queue = engine.queue();
        queue.stage(&read);
        queue.submit();
        read.wait();
        assert_eq!(outcomes.try_recv().as_ref(), Ok(&expected), "{method}");
    }
}

#[test]
fn more_buffers_than_one_system_call_takes_are_all_filled() {
    let contents: Vec<u8> = (0..251).cycle().take(3000).collect();
    assert_outcome(file_of(&contents), 0, 3000, (contents, Ok(())));
}

#[test]
fn the_end_of_the_file_keeps_the_bytes_before_it() {
    let expected = (b"race".to_vec(), Err(ErrorKind::UnexpectedEof));
    assert_outcome(file_of(b"millrace"), 4, 10, expected);
}

#[test]
fn an_impossible_offset_is_refused() {
    let expected = (vec![], Err(ErrorKind::InvalidInput));
    assert_outcome(file_of(b"millrace"), u64::MAX, 4, expected);
}

#[test]
fn a_file_without_a_descriptor_is_read_all_the_same() {
    let file = WithoutDescriptor(file_of(b"millrace"));
    assert_outcome(file, 0, 4, (b"mill".to_vec(), Ok(())));
}

#[test]
fn a_read_that_never_began_ends_as_interrupted() {
    let endings: [fn(Read); 2] = [drop, |read| read.cancel()];
    for end in endings {
        let (read, outcomes) = prepare(Arc::new(file_of(b"millrace")), 0, 4);
        end(read);
        assert_eq!(
            outcomes.try_recv(),
            Ok((vec![], Err(ErrorKind::Interrupted)))
        );
    }
}

/// A sandbox that closes in on a running program. The filter applies to one thread, made for it.
#[cfg(target_os = "linux")]
#[test]
fn reads_end_even_if_io_uring_is_forbidden_while_they_are_in_flight() {
    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

    let mut settings = IoSettings::default();
    settings.method = IoMethod::IoUring;
    let engine = IoEngine::start(settings).unwrap();
    let file: Arc<dyn ReadFile> = Arc::new(file_of(b"millrace"));
    let filter = SeccompFilter::new(
        [(libc::SYS_io_uring_enter, vec![])].into(),
        SeccompAction::Allow,
        SeccompAction::Errno(libc::EPERM as u32),
        std::env::consts::ARCH.try_into().unwrap(),
    );
    let filter: BpfProgram = filter.unwrap().try_into().unwrap();

    let confined = std::thread::spawn(move || {
        // The kernel takes this read, and holds it until the pipe is written to.
        let (pipe, mut feed) = io::pipe().unwrap();
        let pipe = fs::File::from(std::os::fd::OwnedFd::from(pipe));
        let (taken, taken_outcomes) = prepare(Arc::new(pipe), 0, 4);
        let mut queue = engine.queue();
        queue.stage(&taken);
        queue.submit();
        seccompiler::apply_filter(&filter).unwrap();

        // More than a ring holds, on this ring and then on a new one.
        for queue in [&mut queue, &mut engine.queue()] {
            let reads = [(); 300].map(|()| prepare(Arc::clone(&file), 4, 4));
            reads.iter().for_each(|(read, _)| queue.stage(read));
            queue.submit();
            for (read, outcomes) in reads {
                read.wait();
                assert_eq!(outcomes.try_recv(), Ok((b"race".to_vec(), Ok(()))));
            }
        }
        assert!(!taken.poll());
        feed.write_all(b"mill").unwrap();
        taken.wait();
        assert_eq!(taken_outcomes.try_recv(), Ok((b"mill".to_vec(), Ok(()))));
    });
    confined.join().unwrap();
}
