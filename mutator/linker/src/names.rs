//! Names and descriptors as messages show them.

use craton_bytecode::{FieldType, MethodDescriptor};
use craton_classfile::mutf8;
use craton_layout::{Kind, Method};

/// The package of an internal class name, with slashes.
pub fn package_name(class_name: &[u8]) -> &[u8] {
    &class_name[..class_name.iter().rposition(|&byte| byte == b'/').unwrap_or(0)]
}

/// A field descriptor, or `V`, as Java source writes it, such as `java.lang.String[]`.
pub fn external_name(descriptor: &[u8]) -> String {
    FieldType::parse(descriptor)
        .map_or_else(|| "void".to_owned(), |field| mutf8::to_str(&field.source_name()).into_owned())
}

/// Such as `void a.B.run(int, java.lang.String)`, where `name` is `a.B.run`.
pub fn signature_text(name: &str, descriptor: &[u8]) -> String {
    let Some(parsed) = MethodDescriptor::parse(descriptor) else {
        return format!("{name}{}", mutf8::to_str(descriptor));
    };
    let parameters: Vec<_> = parsed.parameters().map(|parameter| external_name(parameter.descriptor)).collect();
    let result = external_name(parsed.result().map_or(b"V", |result| result.descriptor));
    format!("{result} {name}({})", parameters.join(", "))
}

pub fn method_signature(method: &Method) -> String {
    signature_text(&format!("{}.{}", method.class, method.name), &method.descriptor)
}

/// The descriptor with every reference as `Object` and every small integer as `int`.
pub fn erased_descriptor(descriptor: &MethodDescriptor<'_>) -> Vec<u8> {
    let erase = |field: FieldType<'_>| -> &'static [u8] {
        match field.kind {
            Kind::Int => b"I",
            Kind::Long => b"J",
            Kind::Float => b"F",
            Kind::Double => b"D",
            Kind::Reference => b"Ljava/lang/Object;",
        }
    };
    let parameters: Vec<u8> = descriptor.parameters().flat_map(erase).copied().collect();
    let result = descriptor.result().map_or(&b"V"[..], erase);
    [b"(", &parameters[..], b")", result].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signatures_read_as_in_hotspots_messages() {
        assert_eq!(signature_text("a.B.m", b"(I[[Lx/Y;Z)[J"), "long[] a.B.m(int, x.Y[][], boolean)");
        assert_eq!(signature_text("m", b"()V"), "void m()");
    }

    #[test]
    fn erasure_keeps_only_kinds() {
        let descriptor = MethodDescriptor::parse(b"(Z[IJ)C").unwrap();
        assert_eq!(erased_descriptor(&descriptor), b"(ILjava/lang/Object;J)I");
    }
}
