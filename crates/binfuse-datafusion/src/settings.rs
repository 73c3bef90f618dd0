//! `SET binfuse.device` and `SET binfuse.fuse`.

use std::any::Any;
use std::borrow::Cow;

use binfuse::{Device, Placement};
use datafusion::common::config::{ConfigEntry, ConfigExtension, ConfigOptions, ExtensionOptions};
use datafusion::common::{Result, config_datafusion_err, config_err};

use crate::bridge::plan_error;

/// A session's `binfuse.*` settings. Put one in the `SessionConfig` to choose them from Rust.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The device, and how many of the session's rows have run where.
    pub placement: Placement,
    /// Whether the planner fuses expressions.
    pub fuse: bool,
}

impl Settings {
    /// The default settings, on a device.
    pub fn new(device: Device) -> Self {
        Self {
            placement: device.into(),
            fuse: true,
        }
    }

    /// Those of a session, which may have been given the functions alone.
    pub fn of(options: &ConfigOptions) -> Result<Cow<'_, Self>> {
        Ok(match options.extensions.get() {
            Some(settings) => Cow::Borrowed(settings),
            None => Cow::Owned(Self::new(Device::from_environment().map_err(plan_error)?)),
        })
    }
}

impl ConfigExtension for Settings {
    const PREFIX: &str = "binfuse";
}

impl ExtensionOptions for Settings {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn as_any_mut(&mut self) -> &mut dyn Any {
        self
    }

    fn cloned(&self) -> Box<dyn ExtensionOptions> {
        Box::new(self.clone())
    }

    fn set(&mut self, key: &str, value: &str) -> Result<()> {
        match key {
            "device" => {
                self.placement.device = value
                    .parse()
                    .map_err(|error| config_datafusion_err!("{error}"))?;
            }
            "fuse" => {
                self.fuse = (value.to_ascii_lowercase().parse()).map_err(|_| {
                    config_datafusion_err!("binfuse.fuse must be true or false, not '{value}'")
                })?;
            }
            _ => {
                return config_err!(
                    "unknown setting binfuse.{key}; there are binfuse.device and binfuse.fuse"
                );
            }
        }
        Ok(())
    }

    fn entries(&self) -> Vec<ConfigEntry> {
        let entry = |key: &str, value: String, description| ConfigEntry {
            key: format!("{}.{key}", Self::PREFIX),
            value: Some(value),
            description,
        };
        vec![
            entry(
                "device",
                self.placement.device.to_string(),
                "Where programs run: auto, cpu, cuda, cuda:N or wgpu",
            ),
            entry(
                "fuse",
                self.fuse.to_string(),
                "Whether the planner fuses expressions",
            ),
        ]
    }
}
