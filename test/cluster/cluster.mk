# make test-cluster: jobs on a real Slurm, which it starts on loopback and stops (doc/cluster.md).

.PHONY: test-cluster

test-cluster: all
	@tools/packages.sh slurm-wlm munge
	@tools/run_test.sh $(BUILD)/test/test_slurm.log test/cluster/test_slurm.sh $(BUILD)
	@tools/count_tests.sh $(BUILD)/test/test_slurm.log
