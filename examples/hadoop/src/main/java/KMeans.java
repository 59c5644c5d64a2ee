import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/** k-means over generated points, as one MapReduce job for each iteration, checked against plain Java. */
public final class KMeans extends Configured implements Tool {
  private static final int K = 4;
  private static final int LINES = 12;
  private static final int POINTS_PER_LINE = 500;

  /** Adds up what the mappers found for one centre. */
  public static final class SumReducer extends Reducer<IntWritable, Text, IntWritable, Text> {
    @Override
    protected void reduce(IntWritable centre, Iterable<Text> parts, Context task)
        throws IOException, InterruptedException {
      var sum = new Sum();
      for (Text part : parts) sum.add(part.toString());
      task.write(centre, new Text(sum.toString()));
    }
  }

  public static void main(String[] arguments) throws Exception {
    System.exit(ToolRunner.run(new KMeans(), arguments));
  }

  @Override
  public int run(String[] arguments) throws Exception {
    if (arguments.length != 1) {
      System.err.println("usage: KMeans [-D kmeans.leak=true] [-D kmeans.iterations=N] NEW-FOLDER");
      return 2;
    }
    var folder = new Path(arguments[0]);
    FileSystem files = folder.getFileSystem(getConf());
    if (files.exists(folder)) {
      System.err.println(folder + " exists; name a new folder");
      return 2;
    }
    // The local runner's default is one folder in /tmp, which only its first user can write.
    getConf().set("mapreduce.jobtracker.staging.root.dir", new Path(folder, "staging").toString());
    int[] points = generatePoints();
    var input = new Path(folder, "points");
    try (var out = new PrintStream(files.create(input), false, StandardCharsets.UTF_8)) {
      for (int at = 0; at < points.length; at += 2 * POINTS_PER_LINE) {
        out.println(commaSeparated(Arrays.copyOfRange(points, at, at + 2 * POINTS_PER_LINE)));
      }
    }

    int[] centres = Arrays.copyOf(points, 2 * K);
    for (int iteration = 1;; ++iteration) {
      int[] moved = iterate(input, new Path(folder, "iteration-" + iteration), centres);
      if (!Arrays.equals(moved, iterateInJava(points, centres))) {
        throw new IllegalStateException("iteration " + iteration + " gave wrong centres");
      }
      if (Arrays.equals(moved, centres) || iteration == getConf().getInt("kmeans.iterations", 0)) {
        System.out.println((Arrays.equals(moved, centres) ? "converged" : "stopped") + " after " + iteration
            + " checked iterations: " + commaSeparated(moved));
        return 0;
      }
      centres = moved;
    }
  }

  private int[] iterate(Path input, Path output, int[] centres) throws Exception {
    Job job = Job.getInstance(getConf(), "k-means " + output.getName());
    job.getConfiguration().set(NearestCentreMapper.CENTRES, commaSeparated(centres));
    job.getConfiguration().setInt(Job.COMPLETION_POLL_INTERVAL_KEY, 50);
    job.setJarByClass(KMeans.class);
    job.setMapperClass(NearestCentreMapper.class);
    job.setReducerClass(SumReducer.class);
    job.setNumReduceTasks(1);
    job.setOutputKeyClass(IntWritable.class);
    job.setOutputValueClass(Text.class);
    FileInputFormat.addInputPath(job, input);
    FileOutputFormat.setOutputPath(job, output);
    if (!job.waitForCompletion(false)) throw new IOException(job.getJobName() + " failed");

    int[] moved = centres.clone();
    var result = output.getFileSystem(getConf()).open(new Path(output, "part-r-00000"));
    try (var reader = new BufferedReader(new InputStreamReader(result, StandardCharsets.UTF_8))) {
      reader.lines()
          .map(line -> line.split("\t"))
          .forEach(fields -> new Sum().add(fields[1]).move(moved, Integer.parseInt(fields[0])));
    }
    return moved;
  }

  private static int[] iterateInJava(int[] points, int[] centres) {
    var choice = new int[points.length / 2];
    for (int i = 0; i < choice.length; ++i) {
      long least = Long.MAX_VALUE;
      for (int centre = 0; centre < K; ++centre) {
        long dx = points[2 * i] - centres[2 * centre];
        long dy = points[2 * i + 1] - centres[2 * centre + 1];
        if (dx * dx + dy * dy >= least) continue;
        least = dx * dx + dy * dy;
        choice[i] = centre;
      }
    }
    int[] moved = centres.clone();
    Sum[] sums = Sum.byCentre(points, choice, K);
    for (int centre = 0; centre < K; ++centre) sums[centre].move(moved, centre);
    return moved;
  }

  /** Four clouds, around the corners of a square. */
  private static int[] generatePoints() {
    var random = new Random(1);
    var points = new int[2 * LINES * POINTS_PER_LINE];
    for (int i = 0; i < points.length / 2; ++i) {
      points[2 * i] = 1000 * (i % 2) + (int) (150 * random.nextGaussian());
      points[2 * i + 1] = 1000 * (i / 2 % 2) + (int) (150 * random.nextGaussian());
    }
    return points;
  }

  private static String commaSeparated(int[] values) {
    return IntStream.of(values).mapToObj(Integer::toString).collect(Collectors.joining(","));
  }
}
