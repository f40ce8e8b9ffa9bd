//! What has been seen on a line so far.

use super::characters::{is_blank, last_word};

#[derive(Clone, Copy, Default)]
pub struct Line {
    /// In Python: it is a shell escape, a magic or a comment.
    pub is_shell: bool,
    pub is_comment: bool,
    /// It runs a command such as `wandb login`, which may take a key as any argument.
    pub is_login: bool,
    /// It runs a program that takes a password by this short option.
    pub password_option: Option<&'static str>,
}

impl Line {
    pub fn note(&mut self, name: &str, before: &str) {
        const LOGINS_WITH_PASSWORD: [&str; 7] = ["docker", "podman", "buildah", "skopeo", "registry", "oc", "az"];
        match name {
            "sshpass" | "mysql" | "mysqldump" => self.password_option = Some("-p"),
            "redis-cli" => self.password_option = Some("-a"),
            "login" if LOGINS_WITH_PASSWORD.contains(&last_word(before)) => self.password_option = Some("-p"),
            "login" => self.is_login |= before.ends_with(is_blank),
            _ => {}
        }
    }
}
