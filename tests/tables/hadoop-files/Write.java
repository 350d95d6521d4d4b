// Writes the other files of this folder from rows.csv, with Hadoop's own classes. From this folder:
//     ../../../scripts/with-hadoop sh -c 'java -cp "$HADOOP_HOME/lib/*" Write.java'
import java.io.*;
import java.nio.file.*;
import java.util.*;
import org.apache.avro.Schema;
import org.apache.avro.file.DataFileWriter;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.io.SequenceFile;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.compress.*;
import org.apache.hadoop.util.ReflectionUtils;

class Write {
    public static void main(String[] arguments) throws IOException {
        Configuration conf = new Configuration();
        conf.setInt("io.compression.codec.snappy.buffersize", 512); // for several blocks
        conf.setInt("io.compression.codec.lz4.buffersize", 512);
        List<String> lines = Files.readAllLines(Path.of("rows.csv"));
        for (var kind : List.of(DefaultCodec.class, SnappyCodec.class, Lz4Codec.class)) {
            CompressionCodec codec = ReflectionUtils.newInstance(kind, conf);
            String suffix = codec.getDefaultExtension();
            try (var out = codec.createOutputStream(new FileOutputStream("by-line" + suffix))) {
                for (String line : lines) out.write((line + "\n").getBytes());
            }
            try (var out = codec.createOutputStream(new FileOutputStream("at-once" + suffix))) {
                out.write(Files.readAllBytes(Path.of("rows.csv")));
            }
            codec.createOutputStream(new FileOutputStream("empty" + suffix)).close();
        }
        try (var file = new FSDataOutputStream(new FileOutputStream("rows.seq"), null);
                var out = SequenceFile.createWriter(conf, SequenceFile.Writer.stream(file),
                        SequenceFile.Writer.keyClass(Text.class),
                        SequenceFile.Writer.valueClass(Text.class))) {
            out.append(new Text("1"), new Text(lines.get(1)));
        }
        try (var out = new DataFileWriter<String>(new GenericDatumWriter<>())) {
            out.create(Schema.create(Schema.Type.STRING), new File("rows.avro")).append(lines.get(1));
        }
    }
}
