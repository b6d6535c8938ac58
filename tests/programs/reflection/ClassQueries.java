// gc-stress: 199
import java.lang.annotation.*;
import java.lang.reflect.*;
import java.util.*;
import support.Show;

/** What Class and the member classes report from each attribute of a class file. */
public class ClassQueries {
    @Retention(RetentionPolicy.RUNTIME)
    @Target({ElementType.TYPE, ElementType.METHOD, ElementType.FIELD, ElementType.PARAMETER,
            ElementType.RECORD_COMPONENT})
    @interface Tag {
        int[] value() default {1, 2};
    }
    @Retention(RetentionPolicy.RUNTIME)
    @Target(ElementType.TYPE_USE)
    @interface Use {}

    sealed interface Shape permits Circle, Kind {}
    record Circle(@Tag(7) double radius, List<String> names) implements Shape {}
    enum Kind implements Shape {
        PLAIN,
        SPECIAL {}
    }

    @Tag(3)
    protected abstract static class Box<T extends Comparable<T>> extends AbstractList<T> implements RandomAccess {
        @Tag private transient volatile @Use T item;
        public static final long LIMIT = 9;
        byte last;
        Box(int size) {}
        @Tag
        protected abstract <E extends Exception> List<? super T> pack(@Tag(5) final T first, int... rest)
                throws E, java.io.IOException;
    }

    public static void main(String[] args) throws Exception {
        class Local {}
        Object anonymous = new Object() {};
        for (Class<?> type : List.of(int.class, void.class, String[][].class, Box.class, Tag.class, Circle.class,
                     Kind.SPECIAL.getClass(), Local.class, anonymous.getClass())) {
            Show.value(type.getName(),
                    Arrays.asList(type.getSimpleName(), type.getCanonicalName(), type.getModifiers(),
                            type.getSuperclass(), List.of(type.getInterfaces()), type.getDeclaringClass(),
                            type.getEnclosingMethod(), type.getNestHost(), type.componentType()));
        }
        Show.value("generic", Box.class.toGenericString() + " " + Box.class.getGenericSuperclass());
        Show.value("fields in order", Box.class.getDeclaredFields());
        Show.value("constructors", Box.class.getDeclaredConstructors());
        Method pack = Box.class.getDeclaredMethod("pack", Comparable.class, int[].class);
        Show.value("method", pack.toGenericString());
        Show.value("parameters", pack.getParameters());
        Show.value("annotations",
                new Object[] {Box.class.getAnnotations(), pack.getAnnotations(), pack.getParameterAnnotations()});
        Show.value("type annotation", Box.class.getDeclaredField("item").getAnnotatedType());
        Show.value("default", Tag.class.getMethod("value").getDefaultValue());
        RecordComponent[] components = Circle.class.getRecordComponents();
        Show.value("record",
                new Object[] {components, components[0].getAnnotations(), components[1].getGenericType(),
                        components[1].getAccessor()});
        Show.value("sealed", Shape.class.getPermittedSubclasses());
        Show.value("enum", Kind.class.getEnumConstants());
        Show.value("members",
                Arrays.stream(ClassQueries.class.getDeclaredClasses()).map(Class::getSimpleName).sorted().toList());
        Show.value("nest", Box.class.getNestMembers().length + " " + Box.class.isNestmateOf(Local.class));
        Show.value("assignable",
                List.of(Object[].class.isAssignableFrom(int[][].class), long.class.isAssignableFrom(int.class),
                        Object.class.isAssignableFrom(Shape.class), Cloneable.class.isInstance(args),
                        Object.class.isInstance(null)));
    }
}
