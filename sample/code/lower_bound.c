/* Binary search for the place where a value belongs in a sorted array. */
#include <stddef.h>
#include <stdio.h>

/* Return the index of the first element that is not less than the target. */
static size_t lower_bound(const int *values, size_t count, int target)
{
    size_t low = 0, high = count;

    while (low < high) {
        /* Halving the difference avoids overflow on very large arrays. */
        size_t middle = low + (high - low) / 2;
        if (values[middle] < target)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int main(void)
{
    const int departures[] = {615, 700, 745, 830, 1005};
    size_t total = sizeof departures / sizeof departures[0];
    size_t next = lower_bound(departures, total, 720);

    if (next == total)
        puts("No more trains today.");
    else
        printf("The next train leaves at %04d.\n", departures[next]);
    return 0;
}
