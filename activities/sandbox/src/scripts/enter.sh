#!/bin/sh
# A container's first process. Usage: enter.sh ARGUMENT_OF_SH...

# Images point these at folders that cannot be written here, so the tools fall back on the home folder.
unset CARGO_HOME GOPATH GRADLE_USER_HOME MAVEN_CONFIG BUNDLE_APP_CONFIG
unset http_proxy https_proxy ftp_proxy all_proxy no_proxy HTTP_PROXY HTTPS_PROXY FTP_PROXY ALL_PROXY NO_PROXY
for name in $RIG_VARIABLES; do
  eval "export $name=\"\$RIG_INSIDE_$name\""
  unset "RIG_INSIDE_$name"
done
unset RIG_VARIABLES
export PATH="$PATH:/rig/bridge/bin"

# This shell stays, to collect the processes whose parents have ended.
/bin/sh "$@"
exit
