# many-files.pl FOLDER COUNT: empty files, 20 to a folder, in three levels.
my ($top, $count) = @ARGV;
mkdir $top;
for my $n (0 .. $count / 20 - 1) {
  my ($outer, $middle) = (int($n / 2500), int($n / 50));
  mkdir "$top/$outer" unless $n % 2500;
  mkdir "$top/$outer/$middle" unless $n % 50;
  mkdir "$top/$outer/$middle/$n" and chdir "$top/$outer/$middle/$n" or die $!;
  sysopen my $file, "file-$_.json", 65 or die $! for 1 .. 20;
}
