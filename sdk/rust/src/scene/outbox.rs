//! The game's messages, each kept until the server says what became of it.

use std::collections::VecDeque;

use tickshard_proto::wire::Post;

/// A resume sends all of them again at once, which has to fit the burst that a server allows.
const MOST_POSTS: usize = 1000;
const MOST_BYTES: usize = 256 * 1024;

#[derive(Default)]
pub(super) struct Outbox {
    /// In the order in which the game sent them. One that has yet to be sent has the number 0.
    posts: VecDeque<Post>,
    bytes: usize,
    last_number: u64,
}

impl Outbox {
    pub fn is_full(&self) -> bool {
        self.posts.len() >= MOST_POSTS || self.bytes >= MOST_BYTES
    }

    pub fn push(&mut self, post: Post) {
        self.bytes += post.data.len();
        self.posts.push_back(post);
    }

    /// Numbers those that have yet to be sent, and returns them.
    pub fn take_unsent(&mut self) -> Vec<Post> {
        let sent = self.posts.partition_point(|post| post.number != 0);
        let number = |post: &mut Post| {
            self.last_number = self.last_number.wrapping_add(1);
            post.number = self.last_number;
            post.clone()
        };
        self.posts.range_mut(sent..).map(number).collect()
    }

    /// The server has the posts up to this one. The rest were lost.
    pub fn rewind(&mut self, last_post: u64) {
        self.last_number = last_post;
        self.posts
            .iter_mut()
            .filter(|post| post.number > last_post)
            .for_each(|post| post.number = 0);
    }

    /// Forgets a post whose receipt has come. `None` if an earlier process sent it.
    pub fn settle(&mut self, number: u64) -> Option<Post> {
        let index = self.posts.iter().position(|post| post.number == number)?;
        self.posts.remove(index).inspect(|post| self.bytes -= post.data.len())
    }

    /// Forgets them all, since no receipt will come.
    pub fn give_up(&mut self) -> impl Iterator<Item = Post> {
        self.bytes = 0;
        self.posts.drain(..)
    }
}
