# By default Temporal holds one step after another to 100 ms each.
history.transferProcessorMaxPollRPS:
  - value: 1000
# A worker is then handed its own workflow's activities at once, without the queue.
system.enableActivityEagerExecution:
  - value: true
# Priority and age order a queue only within each of its partitions.
matching.numTaskqueueReadPartitions:
  - value: 1
matching.numTaskqueueWritePartitions:
  - value: 1
# The default is 10 a second, and one view of the board takes up to 20.
frontend.namespaceRPS.visibility:
  - value: 100
