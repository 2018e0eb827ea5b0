# Every command, against a live process whose state is known. Wrong input gets a message, and the program carries on.
# Claret's own: no other runtime has the inspector.
export CLARET_CACHE=off CLARET_TIER=adaptive
cs Program.dll Program.cs
mkfifo input output
$RUN Program.dll <input >output &
pid=$!
exec 3>input 4<output
read -r _ <&4

raw() { $RUN inspect $pid -c "$1" 2>&1; }
# Prints the lines that match, without what differs from run to run.
look() { echo "> ${3:-$1}"; raw "$1" | grep -E "${2:-.}" | sed -E 's/\b[0-9a-f]{16}\b/ADDR/g; s/ +/ /g; s/^ //'; }
value() { raw "$1" | awk -v name="$2" '$NF == name { print $(NF - 1) }'; }
field() { raw "$1" | awk -v name="$2:" '$1 == name { print $2 }'; }

look '!Name2EE Program.dll Account' 'Assembly|Token|Name'
look 'dumpmt -md Program!Square' 'Name:|BaseSize|Slots|Square\.'
look "dumpmt $(field 'name2ee Program!Account' MethodTable)" '^Name' 'dumpmt ADDR'
look 'dumpclass Program!Account' 'Num|Opened'
account=$(value 'dumpclass Program!Program' account)
look "dumpobj $account" 'Name:|Size|instance|static' 'dumpobj account'
look "do $(value "do $account" Owner)" '^String' 'do Owner'
look "dumpvc Program!Point $(value "do $account" Home)" ' [XY]$' 'dumpvc Home'
look "dumparray -details -start 1 $(value 'dumpclass Program!Program' points)" '^Array|^ *\[| X$' 'dumparray points'
look "pe -nested $(value 'dumpclass Program!Program' failure)" 'type|Message|Program' 'pe failure'
look 'dumpheap -stat -type Leak'
look "gcroot $(raw 'dumpheap -short -mt Program!Leak')" '^Root: static|^(_items|\[0\]) ' 'gcroot leak' | head -4
look 'syncblk' Gate | cut -d' ' -f2-5,8

look 'dumpmd Program!Program.Measure' 'Name|IsJitted|Tier'
code=$(raw 'dumpmd Program!Program.Caller' | awk '/CodeAddr/ { print $3 }')
look "ip2md $(printf %x $((0x$code + 5)))" 'Name|IsJitted' 'ip2md Caller+5'
look "dumpmd $(field 'dumpmd Program!Program.Twice' MethodDesc)" Name 'dumpmd ADDR'
look 'dumpil Program!Program.Caller' IL_
look 'u Program!Program.Caller' 'call.*Twice' | sed -E 's/call [0-9a-f]+h/call/'
look 'dumpir Program!Program.Caller' 'call|return' | sed -E 's/v[0-9]+/v/g'
look 'dumpic Program!Program.Measure' 'Site|State|Square$|Circle$'
look 'dumptrace Program!Program.Spin' '^Loop|anchor' | sed -E 's/^[0-9]+ [0-9]+ IL_[0-9a-f]+ //; s/IL_.*/IL/'
look 'why Program!Program.Spin' 'recorded|compiled from' | sed -E 's/[0-9][0-9a-f]*/N/g'
look 'why Program!Program.Unknown'

look 'dumpmodule -mt Program.dll' 'Attributes|Leak'
look 'dumpassembly Program' 'Parent|^Name'
look 'dumpdomain' '^(Domain|Name|Stage)'
look 'threads' 'Waiter|^ *\*' | awk '{ print $1 == ">" ? $0 : $1 == "*" ? $1 " " $2 " " $5 : $NF }'
look 'clrstack' 'Program\.' | sed -E 's/IL_[0-9a-f]+/IL/'
look 'clrstack -all' 'b__' | sed -E 's/Program.*b__.*IL_[0-9a-f]+/lambda/'
look 'threadpool' 'Workers Total' | sed -E 's/[1-9][0-9]*/some/'
look 'eeheap' 'Size|code' | sed -E 's/[1-9][0-9]*\(.*/some/'
look 'help gcroot' gcroot
$RUN inspect --json $pid -c 'dumpheap -stat -type Leak' -c nonsense >answers || echo "status $?"
sed -E 's/[0-9a-f]{16}/ADDR/' answers

for wrong in 'dumpobj 0' 'dumpobj ffffffffffffffff' 'gcroot zz' 'dumpmt 12345678' 'ip2md 1' 'dumpobj' 'dumpheap -x' 'setthread 99'; do
  look "$wrong"
done
look "dumpobj $(printf %x $((0x$account + 8)))" 'not the address' 'dumpobj account+8' | sed -E 's/^[0-9a-f]+ is/ADDR is/'
$RUN inspect $$ -c threads 2>&1 | sed "s/$$/PID/"
$RUN inspect 99999999 -c threads 2>&1 || true
# The prompt reads a pipe too. An inspector that is killed in a session leaves the program running.
printf 'setthread 1\ndumpheap -stat -type Gate\ncontinue\n' | $RUN inspect $pid | grep -c Gate
mkfifo never
$RUN inspect $pid <>never >/dev/null &
sleep 0.2
kill -9 $!
wait $! 2>/dev/null || true
echo >&3
cat <&4
wait $pid
