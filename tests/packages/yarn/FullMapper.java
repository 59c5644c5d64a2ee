import static org.jocl.CL.*;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.TaskCounter;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.NullOutputFormat;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;
import org.jocl.*;

/** A job whose one mapper fills 70% of its container, and keeps four contexts while YARN measures it. */
public final class FullMapper extends Configured implements Tool {
  public static final class Filler extends Mapper<LongWritable, Text, Text, Text> {
    private static long residentMebibytes() throws IOException {
      return Long.parseLong(Files.readString(Path.of("/proc/self/statm")).split(" ")[1]) / 256;
    }

    @Override
    @SuppressWarnings("deprecation")
    protected void map(LongWritable offset, Text line, Context task)
        throws IOException, InterruptedException {
      setExceptionsEnabled(true);
      var platform = new cl_platform_id[1];
      var device = new cl_device_id[1];
      clGetPlatformIDs(1, platform, null);
      clGetDeviceIDs(platform[0], CL_DEVICE_TYPE_ALL, 1, device, null);
      for (int made = 0; made < 4; ++made)
        clCreateCommandQueue(clCreateContext(null, 1, device, null, null, null), device[0], 0, null);
      List<byte[]> heap = new ArrayList<>();
      var settings = task.getConfiguration();
      double wanted = settings.getInt("mapreduce.map.memory.mb", 0) * settings.getDouble("full.share", 0.7);
      while (residentMebibytes() < wanted) {
        heap.add(new byte[100_000]);
        Arrays.fill(heap.get(heap.size() - 1), (byte) 1);
      }
      Thread.sleep(10_000); // Three of YARN's looks.
      task.write(new Text("arrays"), new Text(String.valueOf(heap.size())));
    }
  }

  @Override
  public int run(String[] arguments) throws Exception {
    Job job = Job.getInstance(getConf());
    var input = new org.apache.hadoop.fs.Path("one-line");
    try (var file = input.getFileSystem(getConf()).create(input)) {
      file.writeBytes("line\n");
    }
    FileInputFormat.addInputPath(job, input);
    job.setJarByClass(FullMapper.class);
    job.setMapperClass(Filler.class);
    job.setNumReduceTasks(0);
    job.setOutputFormatClass(NullOutputFormat.class);
    if (!job.waitForCompletion(true)) return 1;
    long peak = job.getCounters().findCounter(TaskCounter.MAP_PHYSICAL_MEMORY_BYTES_MAX).getValue();
    System.out.println("YARN charged " + (peak >> 20) + " MiB");
    return 0;
  }

  public static void main(String[] arguments) throws Exception {
    System.exit(ToolRunner.run(new FullMapper(), arguments));
  }
}
