//! The layout of a class file (JVMS 4.1).

use crate::check::check_class;
use crate::mutf8::{self, to_str};
use crate::pool::PoolFault;
use crate::{AttributeKind, Attributes, ConstantPool, Field, Indices, Method, ParseError, Reader, Truncated};
use crate::{VmAnnotations, access};

/// The class file version of Java 25.
pub const LATEST_VERSION: u16 = 69;
const PREVIEW_MINOR_VERSION: u16 = 0xffff;
const MAGIC: u32 = 0xcafe_babe;

#[derive(Clone, Copy, Debug, Default)]
pub struct ParseOptions<'n> {
    /// Skips the format checks, for the JDK's own classes and for bytes that have passed them before.
    pub trusted: bool,
    pub enable_preview: bool,
    /// The name that the loader asked for, for messages. Unless `hidden`, a class of another name is refused.
    pub expected_name: Option<&'n [u8]>,
    pub hidden: bool,
}

impl<'n> ParseOptions<'n> {
    pub const TRUSTED: ParseOptions<'static> =
        ParseOptions { trusted: true, enable_preview: true, expected_name: None, hidden: false };

    /// What messages call a class whose own name is not yet known.
    pub(crate) fn label(&self) -> &'n [u8] {
        self.expected_name.unwrap_or(b"<Unknown>")
    }

    pub(crate) fn check_name(&self, name: &[u8]) -> Result<(), ParseError> {
        match self.expected_name {
            Some(expected) if expected != name && !self.hidden => {
                Err(ParseError::NoClassDefFound(format!("{} (wrong name: {})", to_str(expected), to_str(name))))
            }
            _ => Ok(()),
        }
    }
}

#[derive(Clone, Debug)]
pub struct ClassFile<'a> {
    pub minor_version: u16,
    pub major_version: u16,
    pub pool: ConstantPool<'a>,
    /// Without the bits that mean nothing, and with `SYNTHETIC` if an attribute says so.
    pub access_flags: u16,
    pub this_class: u16,
    /// 0 in `java.lang.Object`.
    pub super_class: u16,
    pub name: &'a [u8],
    pub super_name: Option<&'a [u8]>,
    interfaces: &'a [u8],
    pub fields: Vec<Field<'a>>,
    pub methods: Vec<Method<'a>>,
    pub vm_annotations: VmAnnotations,
    pub attributes: Attributes<'a>,
}

impl<'a> ClassFile<'a> {
    pub fn parse(bytes: &'a [u8], options: ParseOptions) -> Result<Self, ParseError> {
        let label = || to_str(options.label());
        let mut at = Reader::new(bytes);
        let (magic, [minor, major]) = (at.u32()?, at.words()?);
        if magic != MAGIC {
            return Err(ParseError::ClassFormat(format!("Incompatible magic value {magic} in class file {}", label())));
        }
        if let Some(reason) = version_fault(major, minor, options.enable_preview, || label().into()) {
            return Err(ParseError::UnsupportedClassVersion(reason));
        }
        let pool = if options.trusted {
            ConstantPool::read(bytes, &mut at, major, |_| true)
        } else {
            ConstantPool::read(bytes, &mut at, major, |text| mutf8::is_valid(text, major < 48))
        };
        let pool = pool.map_err(|fault| pool_error(fault, &label()))?;
        if !options.trusted {
            check_class(&pool, at, options)?;
        }
        let class = ClassFile::read(at, pool, minor)?;
        options.check_name(class.name)?;
        Ok(class)
    }

    /// Reads what follows the constant pool.
    fn read(mut at: Reader<'a>, pool: ConstantPool<'a>, minor_version: u16) -> Result<Self, Truncated> {
        let major_version = pool.major_version;
        let [flags, this_class, super_class] = at.words()?;
        let interfaces = at.table(2)?;
        let fields = members(&mut at, |at| Field::read(at, &pool))?;
        let methods = members(&mut at, |at| Method::read(at, &pool))?;
        let (mut access_flags, mut vm_annotations) = (access::of_class(flags, major_version), VmAnnotations::empty());
        let attributes = Attributes::read(&mut at, |name, contents| {
            match AttributeKind::named(&pool, name) {
                AttributeKind::RuntimeVisibleAnnotations => vm_annotations = VmAnnotations::find(&pool, contents),
                AttributeKind::Synthetic => access_flags |= access::SYNTHETIC,
                _ => {}
            }
            Ok(())
        })?;
        let name = pool.class_name(this_class);
        let super_name = (super_class != 0).then(|| pool.class_name(super_class));
        Ok(ClassFile {
            minor_version,
            major_version,
            pool,
            access_flags,
            this_class,
            super_class,
            name,
            super_name,
            interfaces,
            fields,
            methods,
            vm_annotations,
            attributes,
        })
    }

    /// The `Class` entries of the direct superinterfaces.
    pub fn interfaces(&self) -> Indices<'a> {
        Indices::new(self.interfaces)
    }

    pub fn is_interface(&self) -> bool {
        self.access_flags & access::INTERFACE != 0
    }
}

#[inline]
fn members<'a, T>(
    at: &mut Reader<'a>,
    read: impl Fn(&mut Reader<'a>) -> Result<T, Truncated>,
) -> Result<Vec<T>, Truncated> {
    const SMALLEST_MEMBER: usize = 8;
    let count = usize::from(at.u16()?);
    let mut members = Vec::with_capacity(count.min(at.rest().len() / SMALLEST_MEMBER));
    for _ in 0..count {
        members.push(read(at)?);
    }
    Ok(members)
}

fn version_fault(major: u16, minor: u16, enable_preview: bool, name: impl Fn() -> String) -> Option<String> {
    let class = || format!("{} (class file version {major}.{minor})", name());
    Some(match (major, minor) {
        (..45, _) => format!("{} was compiled with an invalid major version", class()),
        _ if major > LATEST_VERSION => format!(
            "{} has been compiled by a more recent version of the Java Runtime (class file version {major}.{minor}), \
             this version of the Java Runtime only recognizes class file versions up to {LATEST_VERSION}.0",
            name()
        ),
        (..56, _) | (_, 0) => return None,
        (LATEST_VERSION, PREVIEW_MINOR_VERSION) if enable_preview => return None,
        (LATEST_VERSION, PREVIEW_MINOR_VERSION) => {
            format!("Preview features are not enabled for {}. Try running with '--enable-preview'", class())
        }
        (_, PREVIEW_MINOR_VERSION) => format!(
            "{} was compiled with preview features that are unsupported. This version of the Java Runtime only \
             recognizes preview features for class file version {LATEST_VERSION}.{PREVIEW_MINOR_VERSION}",
            class()
        ),
        _ => format!("{} was compiled with an invalid non-zero minor version", class()),
    })
}

#[cold]
fn pool_error(fault: PoolFault, class: &str) -> ParseError {
    let what = match fault {
        PoolFault::Truncated => return Truncated.into(),
        PoolFault::Size => "Illegal constant pool size 0".into(),
        PoolFault::UnknownTag(tag) => format!("Unknown constant tag {tag}"),
        PoolFault::TagTooNew(tag) => format!("Class file version does not support constant tag {tag}"),
        PoolFault::NoSecondSlot(index) => format!("Invalid constant pool entry {index}"),
        PoolFault::Utf8 => "Illegal UTF8 string in constant pool".into(),
    };
    ParseError::ClassFormat(format!("{what} in class file {class}"))
}
