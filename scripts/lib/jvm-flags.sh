# The JVM's flags, for scripts/kafka and the benchmarks.
# shellcheck shell=bash disable=SC2034

# The flags under which a JVM starts soonest. Kafka's tools run with these.
quick_jvm=(-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData)

# A broker for tests must start soon too. Verifying bytecode is a good part of a start, and the jars are checked by hash.
test_broker_jvm=("${quick_jvm[@]}" -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote -Xms128m -Xmx768m)

# A broker for benchmarks must be as fast as one in service. benches/run sums the CPU time of the compiler threads to see
# when the broker is warm. A thread that ended would take its time out of that sum, so their number is fixed.
benchmark_broker_jvm=(-XX:+UseParallelGC -Xms2g -Xmx2g -XX:-UseDynamicNumberOfCompilerThreads)
