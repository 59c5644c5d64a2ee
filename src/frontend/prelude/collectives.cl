// Calls that all work-items of a group must make. See lockstep.h for `idle`.

#define __bh_begin_meetings() __local ulong __bh_marks[6]; \
  __bh_marks[0] = __bh_marks[2] = 0, __bh->marks = __bh_marks; barrier(CLK_LOCAL_MEM_FENCE)

// A barrier at which the work-items that are not idle leave a mark with their number and a value. It gives whether
// there were any. Two marks take turns, so that the next meeting cannot overwrite one that is still being read.
#define __bh_mark (__bh->marks + __bh->meetings % 2 * 2)
#define __bh_vote(value) ({ \
  ++__bh->meetings; \
  volatile __local ulong* __bh_mine = __bh->idle ? __bh->marks + 4 : __bh_mark; \
  __bh_mine[0] = upsample(__bh->meetings, __bh_local_item), __bh_mine[1] = value; \
  barrier(__bh_all_fences); \
  __bh_mark[0] >> 32 == __bh->meetings; })
// The same, for a call that all must make with the same arguments.
#define __bh_meet(site, arguments_site, arguments) ({ \
  ulong __bh_arguments = arguments; \
  int __bh_any = __bh_vote(__bh_arguments); \
  if (__bh_unlikely(__bh_any && (__bh->idle || __bh_mark[1] != __bh_arguments))) \
    __bh_note((__bh->idle ? site : arguments_site), 0, __bh_local_item, 0, 0, 0, (uint)__bh_mark[0]); \
  __bh_any; })
#define __bh_mix(hash, value) (((ulong)(hash) * 0x9E3779B97F4A7C15ul >> 7 ^ (ulong)(hash)) * 31 + (ulong)(value))

#if __BH_HAS_COPIES
// Every copy is waited for at once, and the program gets events of ours: the copy's number. `pending` has a bit for
// each of the last 64 that the program has yet to wait for.
typedef event_t __bh_event;
#define event_t size_t
#define __bh_issue(site, event_site, event) ({ \
  if (!__bh->idle) { \
    if (event > __bh->copies) __bh_tell(event_site, 0, 0, 0); \
    __bh->copy = event != 0 ? event : ++__bh->copies, __bh->pending |= 1ul << __bh->copy % 64, __bh->last_copy = site; \
  } \
  (size_t)__bh->copy; })

// The bits of those events, and whether any is bad.
__attribute__((noinline)) ulong2 __bh_own(events)(const size_t* events, int count, uint copies) {
  ulong2 bits = 0;
  for (int i = 0; i < count; ++i) events[i] - 1 < copies ? (bits.x |= 1ul << events[i] % 64) : (bits.y = 1);
  return bits;
}
#define __bh_wait(site, arguments_site, event_site, count, list) ({ \
  ulong2 __bh_bits = __bh_own(events)(list, count, __bh->copies); \
  __bh_meet(site, arguments_site, __bh_bits.x); \
  if (__bh_unlikely(__bh_bits.y)) __bh_tell(event_site, 0, 0, 0); \
  (void)(__bh->pending &= ~__bh_bits.x); })
#define __bh_end_copies() if (__bh_unlikely(__bh->pending)) __bh_tell(__bh->last_copy, 0, 0, 0)
#else
#define __bh_end_copies()
#endif
