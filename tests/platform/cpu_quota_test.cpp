#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "platform/process.hpp"
#include "runtime/procs.hpp"

namespace weft::detail::platform {
namespace {

class CpuQuota : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(::mkdtemp(root_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(root_); }

  void write(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path(root_ + path).parent_path());
    std::ofstream(root_ + path) << text;
  }

  void join_version_2(const std::string& group, const std::string& top = "/",
                      const std::string& mount_point = "/sys/fs/cgroup") const {
    write("/proc/self/cgroup", "0::" + group + "\n");
    write("/proc/self/mountinfo", "22 1 8:1 / / rw,relatime shared:1 - ext4 /dev/sda1 rw\n30 22 0:26 " + top + " " +
                                      mount_point + " rw,nosuid shared:4 master:2 - cgroup2 cgroup2 rw,nsdelegate\n");
  }

  /// As systemd's hybrid layout has it: version 2 is mounted too, without the controller.
  void join_version_1() const {
    write("/proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/job\n1:name=systemd:/\n0::/job\n");
    write("/proc/self/mountinfo",
          "30 22 0:26 / /cg/unified rw - cgroup2 cgroup2 rw\n"
          "31 22 0:27 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n"
          "32 22 0:28 / /cg/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n");
    write("/cg/unified/job/cpu.max", "900000 100000\n");
    write("/cg/cpu,cpuacct/job/cpu.cfs_period_us", "50000\n");
  }

  /// Zero if there is none.
  [[nodiscard]] double quota() const { return cpu_quota(root_).value_or(0); }
  [[nodiscard]] std::optional<std::int64_t> get_memory_limit() const { return get_container_memory_limit(root_); }
  [[nodiscard]] int procs_with(int cpus) const { return default_procs(cpus, cpu_quota(root_)); }

 private:
  std::string root_ = testing::TempDir() + "weft-cgroup-XXXXXX";
};

TEST_F(CpuQuota, SetsTheDefaultNumberOfPs) {
  join_version_2("/job");
  write("/sys/fs/cgroup/job/cpu.max", "300000 100000\n");
  EXPECT_EQ(procs_with(64), 3);
  write("/sys/fs/cgroup/job/cpu.max", "310000 100000\n");
  EXPECT_EQ(procs_with(64), 4);
  EXPECT_EQ(procs_with(2), 2);
  write("/sys/fs/cgroup/job/cpu.max", "50000 100000\n");
  EXPECT_EQ(procs_with(64), 2);
  EXPECT_EQ(procs_with(1), 1);
  write("/sys/fs/cgroup/job/cpu.max", "max 100000\n");
  EXPECT_EQ(procs_with(64), 64);
  write("/sys/fs/cgroup/job/cpu.max", "17592186044415 1000\n");
  EXPECT_EQ(procs_with(64), 64);
}

TEST_F(CpuQuota, Version1WinsWhereItHasTheController) {
  join_version_1();
  write("/cg/cpu,cpuacct/job/cpu.cfs_quota_us", "125000\n");
  EXPECT_EQ(quota(), 2.5);
  write("/cg/cpu,cpuacct/job/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(quota(), 0);
}

TEST_F(CpuQuota, TheMemoryLimitIsFoundInBothVersions) {
  join_version_2("/a/b");
  write("/sys/fs/cgroup/a/b/memory.max", "max\n");
  EXPECT_EQ(get_memory_limit(), std::nullopt);
  write("/sys/fs/cgroup/a/memory.max", "8589934592\n");
  EXPECT_EQ(get_memory_limit(), 8589934592);

  write("/proc/self/cgroup", "4:memory:/job\n0::/job\n");
  write("/proc/self/mountinfo", "31 22 0:27 / /cg/memory rw - cgroup cgroup rw,memory\n");
  write("/cg/memory/memory.limit_in_bytes", "9223372036854771712\n");
  EXPECT_EQ(get_memory_limit(), std::nullopt);
  write("/cg/memory/job/memory.limit_in_bytes", "1048576\n");
  EXPECT_EQ(get_memory_limit(), 1048576);
}

TEST_F(CpuQuota, TheTightestAncestorBinds) {
  join_version_2("/a/b/c");
  write("/sys/fs/cgroup/a/cpu.max", "400000 100000\n");
  write("/sys/fs/cgroup/a/b/cpu.max", "max 100000\n");
  write("/sys/fs/cgroup/a/b/c/cpu.max", "800000 100000\n");
  EXPECT_EQ(quota(), 4);
}

TEST_F(CpuQuota, ACgroupNamespaceShowsTheLimitAtTheRoot) {
  join_version_2("/");
  write("/sys/fs/cgroup/cpu.max", "150000 100000\n");
  EXPECT_EQ(quota(), 1.5);
}

TEST_F(CpuQuota, AMountMayShowOnlyPartOfTheHierarchy) {
  write("/sys/fs/cgroup/cpu.max", "500000 100000\n");
  join_version_2("/docker/abc", "/docker/abc");
  EXPECT_EQ(quota(), 5);
  join_version_2("/docker/abcdef", "/docker/abc");
  EXPECT_EQ(quota(), 0);
}

TEST_F(CpuQuota, AGroupOutsideTheNamespaceHasNoKnownLimit) {
  join_version_2("/../elsewhere");
  write("/sys/fs/cgroup/cpu.max", "500000 100000\n");
  EXPECT_EQ(quota(), 0);
}

TEST_F(CpuQuota, PathsMayHoldSpacesAndColons) {
  join_version_2("/my pod:one", "/", R"(/control\040groups\040)");
  write("/control groups /my pod:one/cpu.max", "600000 100000\n");
  EXPECT_EQ(quota(), 6);
}

TEST_F(CpuQuota, MissingOrMalformedFilesMeanNoLimit) {
  EXPECT_EQ(quota(), 0);
  join_version_2("/job");
  EXPECT_EQ(quota(), 0);
  for (const char* const text : {"", "lots", "100000", "100000 0", "-5 100000"}) {
    write("/sys/fs/cgroup/job/cpu.max", text);
    EXPECT_EQ(quota(), 0) << text;
  }
  write("/sys/fs/cgroup/job/cpu.max", "300000 100000\n");
  write("/proc/self/mountinfo", "30 22\n\n- cgroup2\n");
  EXPECT_EQ(quota(), 0);
}

TEST_F(CpuQuota, IgnoresTheProgramsLocale) {
  struct spaced_thousands : std::numpunct<char> {
    [[nodiscard]] char do_thousands_sep() const override { return ' '; }
    [[nodiscard]] std::string do_grouping() const override { return "\3"; }
  };
  join_version_2("/");
  write("/sys/fs/cgroup/cpu.max", "300000 100000\n");
  const std::locale before = std::locale::global(std::locale(std::locale::classic(), new spaced_thousands));
  EXPECT_EQ(quota(), 3);
  std::locale::global(before);
}

}  // namespace
}  // namespace weft::detail::platform
