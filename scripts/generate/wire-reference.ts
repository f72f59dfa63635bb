import { execSync } from 'node:child_process';
import {
  createFileRegistry,
  type DescField,
  type DescFile,
  fromBinary,
  ScalarType,
} from '@bufbuild/protobuf';
import { FileDescriptorSetSchema } from '@bufbuild/protobuf/wkt';
import { GENERATED, page, table } from './markdown.js';

// Field numbers in descriptor.proto, by which source comments are addressed.
const [MESSAGES, SERVICES, MEMBERS] = [4, 6, 2];

/** Every RPC and message of `evalmesh.v1`, with the comments of its proto file. */
export function wireReference(): string {
  const image = execSync('buf build --as-file-descriptor-set --output -', { maxBuffer: 2 ** 26 });
  const files = [...createFileRegistry(fromBinary(FileDescriptorSetSchema, image)).files].filter(
    ({ proto }) => proto.package === 'evalmesh.v1',
  );
  const introduction =
    'From `evalmesh/proto/evalmesh/v1`. Fields have their JSON names, and a `?` marks one that may be absent. A field named `*Json` holds JSON as text.';
  return page('# RPCs and messages', GENERATED, introduction, ...files.flatMap(describeFile));
}

function describeFile({ proto, name, services, messages }: DescFile): string[] {
  const comments = new Map(
    proto.sourceCodeInfo?.location.map(({ path, leadingComments }) => [
      path.join(),
      leadingComments.replace(/\s+/g, ' ').trim(),
    ]),
  );
  const comment = (...path: number[]) => comments.get(path.join()) ?? '';
  return [
    `## ${name.split('/').at(-1)}.proto`,
    ...services.flatMap((service, at) => [
      `### ${service.name}`,
      comment(SERVICES, at),
      table(
        ['RPC', 'Kind', 'Does'],
        service.methods.map((method, index) => [
          `\`${method.name}\``,
          method.methodKind.replace('_', ' '),
          comment(SERVICES, at, MEMBERS, index),
        ]),
      ),
    ]),
    ...messages.flatMap(({ name: message, fields }, at) => {
      const rows = fields.map((field, index) => [
        `\`${field.jsonName}\`${field.proto.proto3Optional ? '?' : ''}`,
        typeOf(field),
        comment(MESSAGES, at, MEMBERS, index),
      ]);
      return rows.length > 0
        ? [`#### ${message}`, comment(MESSAGES, at), table(['Field', 'Type', 'Meaning'], rows)]
        : [];
    }),
  ];
}

function typeOf(field: DescField): string {
  const name =
    field.message?.name ?? field.enum?.name ?? ScalarType[field.scalar ?? ScalarType.STRING].toLowerCase();
  return field.fieldKind === 'list' || field.fieldKind === 'map' ? `${field.fieldKind} of ${name}` : name;
}
