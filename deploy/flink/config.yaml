# The embedded cluster's own services ask for no password, so they stay on this machine.
jobmanager.bind-host: localhost
taskmanager.bind-host: localhost
rest.bind-address: localhost
# All of a job's sorts share this memory, and each must hold a record of over 1 MB. The default, 128 MB, is too little.
taskmanager.memory.managed.size: 1g
