//! Requests to one bucket, made from threads that wait for them.

use std::ops::Range;
use std::sync::{Arc, LazyLock, mpsc};
use std::time::Duration;
use std::{env, fmt, io};

use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::path::Path;
use object_store::{
    BackoffConfig, Error, GetOptions, ListResult, ObjectMeta, ObjectStore, RetryConfig,
};
use tokio::runtime::Runtime;

/// Pauses double from a tenth of a second, so a request is given up after about half a minute.
const RETRIES: RetryConfig = RetryConfig {
    backoff: BackoffConfig {
        init_backoff: Duration::from_millis(100),
        max_backoff: Duration::from_secs(10),
        base: 2.0,
    },
    max_retries: 12,
    retry_timeout: Duration::from_secs(120),
};

/// Our own, so that it does not matter whether the caller is in one.
static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
    // It fails if the program has chosen its cryptography already, which is as good.
    #[allow(deprecated, reason = "the other provider takes minutes to build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .build()
});

#[derive(Clone)]
pub(super) struct Client {
    store: Arc<AmazonS3>,
    runtime: &'static Runtime,
}

impl fmt::Debug for Client {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Client")
    }
}

/// The `AWS_*` variables that are set, without the spaces or carriage return that a file of them can leave.
fn variables() -> impl Iterator<Item = (String, String)> {
    let all = env::vars_os().filter_map(|(name, value)| {
        Some((name.into_string().ok()?, value.to_str()?.trim().to_owned()))
    });
    all.filter(|(name, value)| name.starts_with("AWS_") && !value.is_empty())
}

impl Client {
    pub fn new(bucket: &str) -> io::Result<Self> {
        let runtime = RUNTIME
            .as_ref()
            .map_err(|cause| io::Error::other(cause.to_string()))?;
        if !bucket
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
        {
            return Err(io::Error::other("that is no name of a bucket"));
        }
        let mut builder = AmazonS3Builder::new().with_retry(RETRIES);
        for (name, value) in variables() {
            let Ok(key) = name.to_ascii_lowercase().parse::<AmazonS3ConfigKey>() else {
                continue;
            };
            if !value
                .bytes()
                .all(|byte| byte.is_ascii_graphic() || byte == b' ')
            {
                return Err(io::Error::other(format!(
                    "{name} has a character that cannot be sent"
                )));
            }
            if name.starts_with("AWS_ENDPOINT") && !name.ends_with("STS") {
                let url = reqwest::Url::parse(&value)
                    .ok()
                    .filter(|url| matches!(url.scheme(), "http" | "https"));
                let url = (url.filter(|_| !value.contains(' '))).ok_or_else(|| {
                    io::Error::other(format!(
                        "{name} is no URL that starts with https:// or http://"
                    ))
                })?;
                if url.scheme() == "http" {
                    builder = builder.with_allow_http(true);
                }
            }
            builder = builder.with_config(key, value);
        }
        let store = builder
            .with_bucket_name(bucket)
            .build()
            .map_err(|error| explain(&error))?;
        Ok(Self {
            store: Arc::new(store),
            runtime,
        })
    }

    /// The objects and prefixes just below `prefix`, from as many pages as it takes.
    pub fn list(&self, prefix: &str) -> io::Result<ListResult> {
        let prefix = Path::parse(prefix).map_err(io::Error::other)?;
        let request = || {
            let (store, prefix) = (self.store.clone(), prefix.clone());
            self.wait(async move { store.list_with_delimiter(Some(&prefix)).await })
        };
        // The library asks again for an object whose answer breaks off, but not for a listing.
        let has_broken_off = |error: &Error| error.to_string().contains("response body");
        let mut answer = request();
        for _ in 0..RETRIES.max_retries {
            if answer.as_ref().is_err_and(has_broken_off) {
                answer = request();
            }
        }
        let mut found = answer.map_err(|error| explain(&error))?;
        // Some programs mark a folder with an empty object of its own name.
        found.objects.retain(|object| object.location != prefix);
        Ok(found)
    }

    /// Some bytes of an object, if it is still the one that was `listed`.
    pub fn get(&self, listed: &ObjectMeta, range: Range<u64>) -> io::Result<impl AsRef<[u8]>> {
        let (store, key) = (self.store.clone(), listed.location.clone());
        let options = GetOptions::new()
            .with_range(Some(range))
            .with_if_match(listed.e_tag.clone());
        let answer = self.wait(async move {
            let found = store.get_opts(&key, options).await?;
            Ok((found.meta.size, found.bytes().await?))
        });
        match answer {
            Ok((size, bytes)) if size == listed.size => Ok(bytes),
            Ok(_) | Err(Error::Precondition { .. } | Error::NotFound { .. }) => Err(
                io::Error::other("the object was changed or removed while it was being read"),
            ),
            Err(error) => Err(explain(&error)),
        }
    }

    fn wait<T: Send + 'static>(
        &self,
        request: impl Future<Output = Result<T, Error>> + Send + 'static,
    ) -> Result<T, Error> {
        let (sender, receiver) = mpsc::sync_channel(1);
        self.runtime
            .spawn(async move { sender.send(request.await).is_ok() });
        (receiver.recv()).unwrap_or_else(|_| {
            Err(Error::Generic {
                store: "S3",
                source: "the request cannot be made".into(),
            })
        })
    }
}

/// The first cause, without the URL or the body of the answer. Either can repeat a key or a token.
fn explain(error: &Error) -> io::Error {
    let causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| {
        error.source()
    });
    let full = causes.last().map(ToString::to_string).unwrap_or_default();
    let code = full
        .split_once("<Code>")
        .and_then(|(_, rest)| rest.split_once('<'))
        .map(|(code, _)| code);
    let mut text = match full.split_once("status code: ") {
        Some((_, rest)) => {
            let status = rest.split(':').next().unwrap_or_default();
            format!(
                "the object store answered {status}{}",
                code.map_or(String::new(), |code| format!(" ({code})"))
            )
        }
        None => format!("the object store cannot be used: {full}"),
    };
    for (name, value) in variables() {
        if ["KEY", "TOKEN", "ENDPOINT", "PROXY"]
            .iter()
            .any(|word| name.contains(word))
        {
            text = text.replace(&value, &format!("${name}"));
        }
    }
    io::Error::other(text)
}
