mod evidence;
mod policy;
pub use evidence::*;
pub use policy::*;
