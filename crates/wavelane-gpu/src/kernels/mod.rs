//! The kernels' source, in CubeCL's subset of Rust.
//!
//! Arithmetic wraps.

#![allow(
    clippy::too_many_arguments,
    clippy::cast_abs_to_unsigned,
    clippy::manual_div_ceil,
    clippy::manual_is_multiple_of,
    clippy::manual_range_contains,
    reason = "CubeCL has no structs of buffers, and few of the standard library's methods"
)]

pub(crate) mod buffers;
mod classic;
mod coefficients;
#[cfg(feature = "generate")]
mod examples;
mod ht;
mod lanes;
pub mod math;
mod sample;
mod synthesis;
mod traced;

use std::sync::Arc;

use cubecl::prelude::*;

#[cfg(feature = "generate")]
pub use self::examples::traced_examples;
pub use self::traced::TracedProgram;
pub use crate::records::{Arithmetic, Kernel};

/// A kernel, with what it may assume of the device.
pub struct Program {
    /// Which one.
    pub kernel: Kernel,
    /// Whether the 32 threads of a workgroup are one subgroup. If not, they trade values through
    /// shared memory.
    pub native: bool,
    /// Whether the classic decoder may be asked to give one block a whole workgroup.
    pub teams: bool,
    /// The device.
    pub properties: Arc<DeviceProperties>,
}

impl Program {
    pub(crate) fn settings(&self) -> KernelSettings {
        settings(self.kernel.name(), self.kernel.threads())
    }
}

fn settings(name: &str, threads: u32) -> KernelSettings {
    KernelSettings::new(
        CubeDim::new_1d(threads).into(),
        ExecutionMode::Checked,
        AddressType::U32,
    )
    .kernel_name(name)
}

fn id<T: 'static>(settings: KernelSettings) -> KernelId {
    KernelId::new::<T>()
        .address_type(settings.address_type)
        .cube_dim(settings.cube_dim)
        .mode(settings.execution_mode)
}

fn builder(settings: KernelSettings, properties: &DeviceProperties) -> KernelBuilder {
    let mut builder = KernelBuilder::new(settings);
    builder.runtime_properties(TargetProperties::default());
    builder.device_properties(properties);
    builder
}

impl KernelMetadata for Program {
    fn id(&self) -> KernelId {
        id::<Self>(self.settings()).info((self.kernel, self.native, self.teams))
    }

    fn address_type(&self) -> ElemType {
        AddressType::U32.unsigned_type()
    }
}

impl CubeKernel for Program {
    /// Every kernel takes the three buffers, the place of its table, and the number of its tasks.
    fn define(&self) -> KernelDefinition {
        let mut builder = builder(self.settings(), &self.properties);
        let buffer = BufferCompilationArg { inplace: None };
        let input = &<[u32] as LaunchArg>::expand(&buffer, &mut builder);
        let work = &mut <[u32] as LaunchArg>::expand(&buffer, &mut builder);
        let out = &mut <[u8] as LaunchArg>::expand(&buffer, &mut builder);
        let table = <u32 as LaunchArg>::expand(&(), &mut builder);
        let count = <u32 as LaunchArg>::expand(&(), &mut builder);
        let (scope, native) = (&builder.scope, self.native);
        match self.kernel {
            Kernel::Classic => {
                classic::decode::expand(scope, input, work, table, count, self.teams, native)
            }
            Kernel::Assemble => classic::assemble::expand(scope, input, work, table, count),
            Kernel::HtCodes => ht::codes::decode::expand(scope, input, work, table, count),
            Kernel::HtMagnitudes => {
                ht::magnitudes::decode::expand(scope, input, work, table, count, native)
            }
            Kernel::HtRefine => ht::refine::decode::expand(scope, input, work, table, count),
            Kernel::Synthesis(arithmetic, joined) => {
                let (expand, reach): (fn(_, _, _, _, _, _, _, _, _), _) = match arithmetic {
                    Arithmetic::Float => (synthesis::level::expand::<f32>, 2),
                    Arithmetic::Int => (synthesis::level::expand::<i32>, 1),
                    Arithmetic::Long => (synthesis::level::expand::<i64>, 1),
                };
                expand(
                    scope,
                    input,
                    work,
                    out,
                    table,
                    count,
                    if joined { 3 } else { 1 },
                    reach,
                    native,
                );
            }
        }
        builder.build()
    }
}
