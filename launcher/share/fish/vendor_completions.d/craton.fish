complete -c craton -n __fish_use_subcommand -f -a 'run java-home ps top doctor cache inspect replay gpu jdk --version --help'
complete -c craton -n '__fish_seen_subcommand_from cache' -f -a 'list clean'
complete -c craton -n '__fish_seen_subcommand_from gpu' -f -a status
complete -c craton -n '__fish_seen_subcommand_from top' -f -a '(craton ps | awk "NR > 1 { print \$1 }")'
complete -c craton -n '__fish_seen_subcommand_from inspect' -a --json

set -l options -jar -cp --class-path -m -p --module-path --add-modules --add-opens --add-exports --add-reads \
    --patch-module --enable-native-access --enable-preview -version -ea -Xmx -Xms -Xss -Xint -Xcomp \
    --jdk --no-cache --gpu --print-gpu-decisions --dump-ptx= --stats= --profile= --log= --gc-stress --verify-heap --verify-ir
complete -c craton -n '__fish_seen_subcommand_from run; and string match -q -- "-*" (commandline -ct)' -a "$options"
