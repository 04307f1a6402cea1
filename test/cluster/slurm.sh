# slurm.sh: a real Slurm of three nodes on loopback, which runs as the present user.
#
# Its configuration, key, socket, ports and state are its own, so a Slurm or a munge that the
# machine has is neither used nor touched.

slurm_nodes='n1 n2 n3'
slurm_processes=

# start_slurm FOLDER
start_slurm() {
    slurm=$1
    PATH=$PATH:/usr/sbin
    for name in $(env | sed -n 's/^\(\(SLURM\|SBATCH\)_[A-Z_0-9]*\)=.*/\1/p'); do
        unset "$name"
    done
    export SLURM_CONF="$slurm/slurm.conf"
    mkdir -p "$slurm/state"
    configure_slurm $(free_ports 4) >"$SLURM_CONF"
    (umask 077 && head -c 128 /dev/urandom >"$slurm/munge.key")

    # It would want every user to reach its socket, which here none but one needs.
    start_daemon munged munged --foreground --force --socket "$slurm/munge.socket" \
        --key-file "$slurm/munge.key" --pid-file "$slurm/munged.pid" --seed-file "$slurm/munge.seed"
    eventually test -S "$slurm/munge.socket"
    start_daemon slurmctld slurmctld -D
    for node in $slurm_nodes; do
        mkdir "$slurm/$node"
        start_daemon "$node" slurmd -D -N "$node"
    done
    (eventually nodes_are_idle) || fail "Slurm did not start" "$(tail -n 20 "$slurm"/*.out)"
}

stop_slurm() {
    [ -n "$slurm_processes" ] || return 0
    scancel --user="$(id -u)"
    (eventually queue_is_empty)
    kill $slurm_processes
    wait $slurm_processes
}

start_daemon() {
    output=$slurm/$1.out
    shift
    "$@" >"$output" 2>&1 </dev/null &
    slurm_processes="$! $slurm_processes"
}

free_ports() {
    /usr/bin/python3 - "$1" <<'END'
import socket, sys
sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(int(sys.argv[1]))]
print(*(s.getsockname()[1] for s in sockets))
END
}

# Small limits, so that tests meet them. There is no accounting.
configure_slurm() {
    cat <<END
ClusterName=arraydb
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=$1
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthType=auth/munge
CredType=cred/munge
AuthInfo=socket=$slurm/munge.socket
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
StateSaveLocation=$slurm/state
SlurmdSpoolDir=$slurm/%n
SlurmctldPidFile=$slurm/slurmctld.pid
SlurmdPidFile=$slurm/%n.pid
MailProg=/bin/true
ProctrackType=proctrack/pgid
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
MaxArraySize=8
KillWait=1
MessageTimeout=60
PartitionName=main Nodes=n1,n2 Default=YES MaxTime=INFINITE
PartitionName=short Nodes=n3 MaxTime=3
END
    for node in $slurm_nodes; do
        shift
        echo "NodeName=$node NodeHostname=localhost NodeAddr=127.0.0.1 Port=$1 CPUs=4 RealMemory=999"
    done
}

nodes_are_idle() {
    [ "$(sinfo --noheader --Node --format=%t 2>/dev/null | sort -u)" = idle ]
}

# queue_is_empty [OPTION...]
queue_is_empty() {
    [ -z "$(squeue --noheader "$@")" ]
}
