//! Reads the installed JDK's image, compressed images and damaged ones.

use craton_jimage::{Image, ImageError};
use craton_test_jdk::{home, image, run};

#[test]
fn finds_the_module_that_holds_a_package() {
    assert_eq!(image().module_of_package(b"java/lang"), Some("java.base"));
    assert_eq!(image().module_of_package(b"java/util/logging"), Some("java.logging"));
    // Several modules have a folder `java/util`, and many a folder `java`.
    assert_eq!(image().module_of_package(b"java/util"), Some("java.base"));
    assert_eq!(image().module_of_package(b"java"), None);
    assert_eq!(image().module_of_package(b"no/such"), None);
    assert_eq!(image().module_of_package(b""), None);
}

#[test]
fn finds_every_class_and_no_other() {
    let names: Vec<_> = image().class_names("java.base").collect();
    assert!(names.len() > 5000);
    for name in names {
        assert!(image().find_class("java.base", &name).unwrap().unwrap().starts_with(&[0xca, 0xfe, 0xba, 0xbe]));
        assert_eq!(image().find_class("java.sql", &name).unwrap(), None);
        assert_eq!(image().find_class("java.base", &[&name[..], b"_"].concat()).unwrap(), None);
    }
}

#[test]
fn compressed_images_hold_the_same_classes() {
    for compression in ["--compress=zip-1", "--compress=1"] {
        let folder = tempfile::tempdir().unwrap();
        let output = folder.path().join("jdk");
        run("jlink", &[&"--add-modules=java.logging", &compression, &"--output", &output]);
        let compressed = Image::open(output.join("lib/modules")).unwrap();
        assert_eq!(compressed.module_of_package(b"java/util/logging"), Some("java.logging"));
        for name in image().class_names("java.logging") {
            let [expanded, plain] =
                [&compressed, image()].map(|image| image.find_class("java.logging", &name).unwrap());
            assert!(expanded == plain, "{} differs with {compression}", String::from_utf8_lossy(&name));
        }
    }
}

#[test]
fn a_truncated_image_is_an_error() {
    use std::io::Read;
    let open_prefix = |length| {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        let whole = std::fs::File::open(home().join("lib/modules")).unwrap();
        std::io::copy(&mut whole.take(length), &mut file).unwrap();
        Image::open(file.path())
    };
    assert!(matches!(open_prefix(10), Err(ImageError::Format)));
    assert!(matches!(open_prefix(1000), Err(ImageError::Damaged)));
    let index_only = open_prefix(4 << 20).unwrap();
    assert!(matches!(index_only.find_class("java.base", b"java/util/Map"), Err(ImageError::Damaged)));
}
