//! Keeps each of the game's messages, called posts on the wire, until the server's receipt for it
//! comes. A resume sends the lost ones again, so that each arrives exactly once.

use std::collections::VecDeque;

use tickshard_proto::wire::Post;

/// A resume may send all posts again at once, and that has to fit the burst that a server allows.
const MAX_POSTS: usize = 1000;
const MAX_BYTES: usize = 256 * 1024;

#[derive(Default)]
pub(super) struct Outbox {
    /// The posts in the order in which the game sent them. An unsent one has the number 0.
    posts: VecDeque<Post>,
    bytes: usize,
    last_number: u64,
    is_paused: bool,
}

impl Outbox {
    pub fn is_full(&self) -> bool {
        self.posts.len() >= MAX_POSTS || self.bytes >= MAX_BYTES
    }

    pub fn push(&mut self, post: Post) {
        self.bytes += post.data.len();
        self.posts.push_back(post);
    }

    /// Numbers the unsent posts and returns them. While the outbox is paused, it returns none.
    pub fn take_unsent(&mut self) -> Vec<Post> {
        let sent = self.posts.partition_point(|post| post.number != 0 || self.is_paused);
        let number = |post: &mut Post| {
            self.last_number = self.last_number.wrapping_add(1);
            post.number = self.last_number;
            post.clone()
        };
        self.posts.range_mut(sent..).map(number).collect()
    }

    /// Marks all posts as unsent, and holds them until the next placement. A server takes no post
    /// before it has accepted a login, and only the placement says where the numbers continue.
    pub fn pause(&mut self) {
        self.rewind(0);
        self.is_paused = true;
    }

    /// Lets posts go out again. After a resume, `last_received` is the last post that the server
    /// took; the later ones were lost, and count as unsent.
    pub fn on_placed(&mut self, last_received: Option<u64>) {
        self.is_paused = false;
        last_received.into_iter().for_each(|number| self.rewind(number));
    }

    /// Removes the post that a receipt names. Returns `None` if an earlier process sent it.
    pub fn on_receipt(&mut self, number: u64) -> Option<Post> {
        let index = self.posts.iter().position(|post| post.number == number)?;
        self.posts.remove(index).inspect(|post| self.bytes -= post.data.len())
    }

    /// Removes all posts, when no receipt will come for them.
    pub fn drain(&mut self) -> impl Iterator<Item = Post> {
        self.bytes = 0;
        self.posts.drain(..)
    }

    fn rewind(&mut self, last_received: u64) {
        self.last_number = last_received;
        let lost = self.posts.iter_mut().filter(|post| post.number > last_received);
        lost.for_each(|post| post.number = 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outbox_of(kinds: &[u32]) -> Outbox {
        let mut outbox = Outbox::default();
        kinds.iter().for_each(|&kind| outbox.push(Post { kind, ..Post::default() }));
        outbox
    }

    /// The kind and the number of each post that goes out now.
    fn send(outbox: &mut Outbox) -> Vec<(u32, u64)> {
        outbox.take_unsent().iter().map(|post| (post.kind, post.number)).collect()
    }

    #[test]
    fn a_resume_sends_only_the_lost_posts_again() {
        let mut outbox = outbox_of(&[7, 8, 9]);
        assert_eq!(send(&mut outbox), [(7, 1), (8, 2), (9, 3)]);
        outbox.on_placed(None);
        assert_eq!(send(&mut outbox), []);
        outbox.on_placed(Some(1));
        assert_eq!(send(&mut outbox), [(8, 2), (9, 3)]);
    }

    #[test]
    fn a_paused_outbox_numbers_its_posts_on_from_the_servers_count() {
        let mut outbox = outbox_of(&[7]);
        outbox.pause();
        assert_eq!(send(&mut outbox), []);
        outbox.on_placed(Some(40));
        assert_eq!(send(&mut outbox), [(7, 41)]);
    }

    #[test]
    fn a_receipt_frees_the_space_of_its_post() {
        let mut outbox = Outbox::default();
        outbox.push(Post { data: vec![0; MAX_BYTES].into(), ..Post::default() });
        send(&mut outbox);
        assert!(outbox.on_receipt(2).is_none() && outbox.is_full());
        assert!(outbox.on_receipt(1).is_some() && !outbox.is_full());
    }
}
