// The Node.js that the standalone archive carries.
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import path from 'node:path';

const lts = 24;
const onEveryHost = /^(ld-|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|atomic)\.)/;
const gpl = '/usr/share/common-licenses/GPL-3';

/** Installs conda-forge's build in `prefix`, and returns the program's path. */
export function fetchNode(prefix) {
  try {
    execFileSync('micromamba', ['create', '-y', '-q', '-p', prefix, '-c', 'conda-forge', `nodejs=${lts}`], {
      stdio: ['ignore', process.stderr, process.stderr],
    });
  } catch (error) {
    const cause = error.code === 'ENOENT' ? 'micromamba is not on PATH' : 'micromamba failed';
    throw new Error(`cannot fetch Node.js ${lts}: ${cause}; or pass --node PATH`, { cause: error });
  }
  return path.join(prefix, 'bin/node');
}

/** Copies the program to `folder`/bin/node, with its own libraries in lib/ and their licences in licenses/. */
export function copyNode(program, folder) {
  if (!existsSync(program)) throw new Error(`there is no ${program}; --node takes the path of a node program`);
  const node = realpathSync(program);
  const prefix = path.resolve(node, '../..');
  const isConda = existsSync(path.join(prefix, 'conda-meta'));
  const libraries = librariesOf(node);
  const own = isConda ? libraries.filter((file) => path.dirname(file) === path.join(prefix, 'lib')) : [];
  const lacking = libraries.filter((file) => !own.includes(file) && !onEveryHost.test(path.basename(file)));
  if (lacking.length > 0)
    throw new Error(`${node} needs ${lacking[0]}, which a host may lack; use the official build or conda-forge's`);

  cpSync(node, path.join(folder, 'bin/node'));
  for (const file of own) cpSync(realpathSync(file), path.join(folder, 'lib', path.basename(file)));
  const licenses = path.join(folder, 'licenses');
  if (isConda) copyCondaLicences(prefix, [node, ...own], licenses);
  else copyLicence(node, [`${prefix}/LICENSE`, `${prefix}/share/doc/nodejs/copyright`], `${licenses}/nodejs/LICENSE`);
}

function librariesOf(program) {
  const listing = execFileSync('ldd', [program], { encoding: 'utf8', env: { PATH: process.env.PATH } });
  return [...listing.matchAll(/ => (\/.*) \(0x/g)].map(([, file]) => path.normalize(file));
}

function copyLicence(owner, places, target) {
  const found = places.find((place) => existsSync(place));
  if (!found) throw new Error(`the licence of ${owner} is not in ${places.join(' or ')}`);
  cpSync(found, target, { recursive: true, dereference: true });
}

function copyCondaLicences(prefix, copied, folder) {
  const records = readdirSync(path.join(prefix, 'conda-meta'))
    .filter((name) => name.endsWith('.json'))
    .map((name) => JSON.parse(readFileSync(path.join(prefix, 'conda-meta', name), 'utf8')))
    .filter(({ files }) => files.some((file) => copied.includes(path.join(prefix, file))));
  mkdirSync(folder);
  for (const { name, license, extracted_package_dir: unpacked } of records) {
    const target = path.join(folder, name);
    // GCC's libraries install only their exception to the GPL, and SQLite is in the public domain.
    if (license.includes('GCC-exception')) {
      copyLicence(name, [`${prefix}/share/licenses/libstdc++`], target);
      copyLicence(name, [gpl], `${target}/GPL-3`);
    } else if (license !== 'blessing') copyLicence(name, [`${unpacked}/info/licenses`], target);
  }
  const list = records.map(({ name, version, build, license }) => `${name} ${version} ${build} (${license})\n`);
  writeFileSync(path.join(folder, 'PACKAGES.txt'), `Builds from conda-forge:\n\n${list.join('')}`);
}
