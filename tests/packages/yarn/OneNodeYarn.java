import java.io.FileOutputStream;
import java.io.OutputStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.mapreduce.v2.MiniMRYarnCluster;

/**
 * Starts HDFS and YARN with one node, writes their settings to cluster.xml, and runs a command.
 */
public final class OneNodeYarn {
  public static void main(String[] command) throws Exception {
    // The cluster's threads would keep the JVM alive.
    Thread.currentThread().setUncaughtExceptionHandler((thread, error) -> {
      error.printStackTrace();
      System.exit(1);
    });
    var settings = new Configuration();
    settings.set("mapreduce.map.maxattempts", "1");
    settings.set("mapreduce.application.classpath", System.getProperty("user.dir") + "/lib/*");
    settings.set("yarn.nodemanager.disk-health-checker.enable", "false");
    settings.set("yarn.nodemanager.delete.debug-delay-sec", "3600");
    // Each of the two mini clusters switches the memory check off, and a real one has it on.
    settings.set("yarn.minicluster.control-resource-monitoring", "true");
    settings.set("mapreduce.minicluster.control-resource-monitoring", "true");
    // Otherwise the check is left to cgroups, which this node does not use.
    settings.set("yarn.nodemanager.resource.memory.enforced", "false");
    settings.set("yarn.nodemanager.pmem-check-enabled", "true");
    settings.set("yarn.nodemanager.vmem-check-enabled", "false");
    settings.set(
        "yarn.nodemanager.env-whitelist", "JAVA_HOME,PATH,OCL_ICD_VENDORS,BULKHEAD_LEASE_DIR,POCL_CACHE_DIR");
    var files = new MiniDFSCluster.Builder(settings).build();
    var cluster = new MiniMRYarnCluster("cluster", 1);
    cluster.init(settings);
    cluster.start();
    try (OutputStream file = new FileOutputStream("cluster.xml")) {
      cluster.getConfig().writeXml(file);
    }
    int status = new ProcessBuilder(command).inheritIO().start().waitFor();
    cluster.stop();
    files.shutdown();
    System.exit(status);
  }
}
